"""Detects people with a head on the backbone's features, and locates them by depth."""

from collections.abc import Iterator

from assistive import N_, Cue, Detector, Finding, Head, HeadSettings, Priority, Scene, Setup

# A person in the path is an obstacle, so the cue has an obstacle's priority and tone.
PERSON = Cue(
    "person",
    None,
    N_("Person"),
    Priority.OBSTACLE,
    (780,),
    topic="obstacle",
    names=("low", "body"),
    moves=True,
    buzz="...",
)


class PersonDetector(Detector[HeadSettings]):
    """People: an obstacle that is one is called so, and one who crosses into the path is told."""

    name = "person"
    settings_model = HeadSettings
    uses_features = True
    cues = (PERSON,)

    def __init__(self, settings: HeadSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.head = Head("person", settings.head)

    def detect(self, scene: Scene) -> Iterator[Finding]:
        if scene.view not in ("covered", "too_close"):
            for region in self.head.regions(scene.features):
                if region.score >= self.head.threshold:
                    yield scene.placed(Finding("person", None, self.head.confidence(region), box=region.box))
