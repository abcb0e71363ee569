"""Loads the backbone in the background, so that depth warnings do not wait for it."""

import logging
from concurrent.futures import wait
from typing import TYPE_CHECKING

from assistive.supervision.threads import DaemonExecutor
from assistive.types.settings import InferenceSettings

if TYPE_CHECKING:
    from assistive.inference.backbone import Backbone

log = logging.getLogger(__name__)
LOAD_GRACE_S = 3.0  # A cached model loads within this time, so no fault is announced before it.


class BackboneLoader:
    def __init__(self, settings: InferenceSettings, is_blocking: bool) -> None:
        self.backbone: Backbone | None = None
        self.settings, self._is_blocking, self._has_failed = settings, is_blocking, False
        self._requested_time: float | None = None

    def start_loading(self, time: float, timeout_s: float = 0) -> None:
        if self._requested_time is None:
            self._requested_time = time
            loading = DaemonExecutor("backbone").submit(self._load_backbone)
            wait([loading], None if self._is_blocking else timeout_s)

    def is_unavailable(self, time: float) -> bool:
        is_overdue = self._requested_time is not None and time - self._requested_time > LOAD_GRACE_S
        return self.backbone is None and (self._has_failed or is_overdue)

    def close(self) -> None:
        if self.backbone is not None:
            self.backbone.close()

    def _load_backbone(self) -> None:
        try:
            from assistive.inference.backbone import Backbone  # Importing ONNX Runtime is slow.

            self.backbone = Backbone(self.settings)
        except Exception as error:
            log.warning("Doors are off, and so are stairs by sight. %s", error)
            self._has_failed = True
