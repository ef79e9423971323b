"""The aim model's file."""

from typing import Annotated

from pydantic import Field

from q2sentry.detectors.aim.model import AimModel, Networks, People
from q2sentry.detectors.aim.signs import LEARNT, SIGNS
from q2sentry.detectors.aim.traits import TRAITS
from q2sentry.detectors.model_format import Metadata, ModelFormat, require

_AIM_INPUTS, _TRIGGER_INPUTS, _DIFFICULTY_TERMS = 117, 43, 16
_PEOPLE = ("expectation", "leads", "support", "weights")
_Positive = Annotated[float, Field(gt=0, lt=1e6)]


class _Settings(Metadata):
    limits: dict[str, _Positive]
    shares: dict[str, Annotated[float, Field(ge=0, le=1)]]
    gamma: _Positive
    boundary: _Positive


_FORMAT = ModelFormat(
    1,
    _Settings,
    {
        "aim_hidden": ("<f4", ("networks", _AIM_INPUTS + 1, "units")),
        "aim_output": ("<f4", ("networks", "aim rows", len(LEARNT))),
        "trigger_hidden": ("<f4", ("networks", _TRIGGER_INPUTS + 1, "trigger units")),
        "trigger_output": ("<f4", ("networks", "trigger rows", 2)),
        "expectation": ("<f4", (_DIFFICULTY_TERMS, len(TRAITS))),
        "leads": ("<f4", ("leads", len(TRAITS))),
        "support": ("<f4", ("support vectors", len(TRAITS))),
        "weights": ("<f4", ("support vectors",)),
    },
    longest={"networks": 16, "units": 256, "trigger units": 256, "support vectors": 2000},
)


def encode_aim_model(model: AimModel) -> bytes:
    people = model.people
    settings = _Settings(
        name=model.name,
        about=model.about,
        limits=dict(model.limits),
        shares=dict(model.shares),
        gamma=people.gamma,
        boundary=people.boundary,
    )
    arrays = {name: getattr(people, name) for name in _PEOPLE}
    for name, networks in (("aim", model.aim), ("trigger", model.trigger)):
        arrays |= {f"{name}_hidden": networks.hidden, f"{name}_output": networks.output}
    return _FORMAT.encode(settings, {name: array.astype("<f4") for name, array in arrays.items()})


def parse_aim_model(data: bytes) -> AimModel:
    settings, arrays = _FORMAT.parse(data)
    require(set(settings.limits) == set(LEARNT), "it has limits for other signs")
    require(set(settings.shares) == set(SIGNS), "it has shares for other signs")
    require((arrays["weights"] > 0).all(), "a support vector has no weight")
    aim, trigger = (
        Networks(arrays[f"{n}_hidden"], arrays[f"{n}_output"]) for n in ("aim", "trigger")
    )
    for each in (aim, trigger):
        require(each.hidden.shape[2] + 1 == each.output.shape[1], "its layers do not fit together")
    people = People(
        **{name: arrays[name].astype(float) for name in _PEOPLE},
        gamma=settings.gamma,
        boundary=settings.boundary,
    )
    return AimModel(
        settings.name, aim, trigger, people, settings.limits, settings.shares, settings.about
    )
