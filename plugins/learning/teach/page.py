"""Serves the labelling page."""

import base64
import threading
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import flask
from pydantic import ValidationError

from assistive import PageServer, UserError

from .lesson import Lesson
from .pictures import AnswerStore, Label


def serve_lesson(lesson: Lesson, words: str, answers: AnswerStore, save: Callable[[], str], port: int) -> str:
    """Serve the page until the head is saved, and return the message from `save`."""
    server = PageServer(Path(__file__).with_name("web") / "teach.html")
    app, lock, done, saved = server.app, threading.Lock(), threading.Event(), [""]
    choices = [*lesson.learner.states, "none", "skip"]

    @app.get("/state")
    def get_state() -> dict[str, Any]:
        with lock:
            query = next(iter(lesson.queries), None)
            return {
                "words": words,
                "choices": choices,
                "count": len(lesson.pictures),
                "answered": len(lesson.answered) - len(lesson.propagated),
                "carried": len(lesson.propagated),
                "boxes_wanted": lesson.missing_box_count,
                "question": query and {"index": lesson.pictures.index(query[0]), "why": query[1]},
                "summary": lesson.format_summary(),
                "tested": len(lesson.validation.pairs),
                "objection": lesson.get_rejection_reason(),
            }

    @app.route("/picture/<int:index>", methods=["GET", "POST"])
    def handle_picture(index: int) -> dict[str, Any]:
        picture = lesson.pictures[index] if index < len(lesson.pictures) else flask.abort(404)
        with lock:
            if flask.request.method == "POST":
                submitted = Label.model_validate_json(flask.request.data)
                valid_answers = lesson.learner.states if submitted.boxes else choices
                if submitted.answer not in valid_answers:
                    flask.abort(400)
                answers.record(picture.key, submitted)
                lesson.add_label(picture, submitted)
            predicted, region = ("none", None) if lesson.missing_box_count else lesson.predict(picture)
            label = lesson.labels.get(picture)
        return {
            "name": picture.name,
            "picture": "data:image/jpeg;base64," + base64.b64encode(picture.jpeg).decode(),
            "said": predicted,
            "guess": region and region.box,
            "label": label and label.model_dump(),
        }

    @app.post("/save")
    def save_head() -> flask.Response:
        with lock:
            saved[0] = save()
        response = flask.jsonify(saved=saved[0], format_summary=lesson.format_summary())
        response.call_on_close(done.set)
        return response

    app.register_error_handler(UserError, lambda error: ({"problem": str(error)}, 409))
    app.register_error_handler(ValidationError, lambda _: ({"problem": "A box lies outside it."}, 400))
    address = server.start("127.0.0.1", port, "Give another --port.")
    with closing(server):
        print(f"Open {address}")
        print("Each answer is kept, so you can stop with Ctrl-C and go on later.", flush=True)
        done.wait()
    return saved[0]
