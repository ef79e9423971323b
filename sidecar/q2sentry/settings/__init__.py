"""Every setting, with its default. Flags beat the environment, which beats the TOML file."""

import os
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal
from urllib.parse import urlsplit

import platformdirs
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    IPvAnyNetwork,
    SecretStr,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from q2sentry.base.actions import Action, overlaid
from q2sentry.base.addresses import Endpoint
from q2sentry.base.csv_files import as_text
from q2sentry.base.errors import Q2SentryError, attempting, explain
from q2sentry.base.state_dir import default_state_dir
from q2sentry.settings import migrations

if TYPE_CHECKING:
    from q2sentry.detectors.protocol import Detector

MAX_BAN_MINUTES = 30 * 24 * 60

_PREFIX = "Q2SENTRY_"
_KICKS_BY_DEFAULT: dict[str, Action] = {"movement.window": "kick"}


def _host_and_port(text: str) -> str:
    try:
        return str(Endpoint.parse(text))
    except Q2SentryError as error:
        raise ValueError(str(error)) from None


def _web_address(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.fragment:
        raise ValueError("must look like https://host or https://host/path")
    return text.rstrip("/")


def _webhook(secret: SecretStr) -> SecretStr:
    parts = urlsplit(secret.get_secret_value())
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must look like https://discord.com/api/webhooks/ID/TOKEN")
    return secret


def _known_names(actions: dict[str, Action]) -> dict[str, Action]:
    for name in actions:
        checks = {detector.name: detector.checks for detector in _detectors()}
        detector, dot, check = name.partition(".")
        if detector not in checks:
            raise ValueError(f"no detector is called {detector!r}; there are {', '.join(checks)}")
        if dot and check not in checks[detector]:
            there_are = ", ".join(checks[detector]) or "none"
            raise ValueError(f"{detector} has no check called {check!r}; there are {there_are}")
    return actions


def _on_off_or_trial(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    try:
        return validate(value)
    except ValidationError:
        raise ValueError('must be true, false or "trial"') from None


def _distinct_names(servers: dict[str, "ServerSettings"]) -> dict[str, "ServerSettings"]:
    if len({name.casefold() for name in servers}) < len(servers):
        raise ValueError("two names differ only in case, and so mean one server")
    return servers


def _flat(actions: object) -> dict[str, Any]:
    """TOML reads `aim.snap = "show"` as a table inside the table."""
    if not isinstance(actions, dict):
        raise Q2SentryError('bad settings: actions must be a table, such as { speed = "kick" }')
    flat: dict[str, Any] = {}
    for name, value in actions.items():
        inner = value.items() if isinstance(value, dict) else ()
        flat |= {f"{name}.{check}": action for check, action in inner} or {name: value}
    return flat


def _detectors() -> Sequence[type["Detector"]]:
    from q2sentry.detectors.registry import DETECTORS  # Late, since it takes numpy with it.

    return DETECTORS


HostAndPort = Annotated[str, AfterValidator(_host_and_port)]
UserPath = Annotated[Path, AfterValidator(Path.expanduser)]
Actions = Annotated[dict[str, Action], BeforeValidator(_flat), AfterValidator(_known_names)]
Nu = Annotated[float, Field(gt=0, lt=1)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class KickSettings(_Section):
    automatic: Annotated[bool | Literal["trial"], WrapValidator(_on_off_or_trial)] = False
    sustained_s: float = Field(60, ge=5)
    max_per_hour: int = Field(3, ge=1)
    ban_minutes: float = Field(0, ge=0, le=MAX_BAN_MINUTES)


class ServerSettings(_Section):
    """Where one server differs from the rest."""

    actions: Actions = {}
    kick: KickSettings = KickSettings()


class RecordSettings(_Section):
    enabled: bool = True
    directory: UserPath | None = None
    days: float = Field(14, gt=0)
    max_megabytes: float = Field(5000, gt=0)
    q2pro_demo_s: int = Field(0, ge=0, le=3600)


class RetentionSettings(_Section):
    address_days: float = Field(30, ge=0)
    evidence_days: float = Field(90, gt=0)


class HitSettings(_Section):
    nu: Nu = 0.05
    nu_by_context: dict[str, Nu] = {}


class LimitSettings(_Section):
    servers: int = Field(1024, ge=1)
    players: int = Field(16384, ge=1)
    queued_datagrams: int = Field(32768, ge=16)
    hit_contexts: int = Field(1000, ge=1)
    cases: int = Field(2000, ge=1)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=_PREFIX,
        env_nested_delimiter="__",
        env_ignore_empty=True,
        extra="forbid",
        frozen=True,
    )

    state_dir: UserPath = Field(default_factory=default_state_dir)
    listen: HostAndPort = "127.0.0.1:27970"
    http: HostAndPort = "127.0.0.1:9970"
    external_url: Annotated[str, AfterValidator(_web_address)] | None = None
    trusted_proxies: tuple[IPvAnyNetwork, ...] = ()
    discord_webhook: Annotated[SecretStr, AfterValidator(_webhook)] | None = None
    model: str | None = None
    alert_on_server_bots: bool = False
    actions: Actions = {}
    forget_server_hours: float = Field(24, gt=0)
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    kick: KickSettings = KickSettings()
    servers: Annotated[dict[str, ServerSettings], AfterValidator(_distinct_names)] = {}
    record: RecordSettings = RecordSettings()
    retention: RetentionSettings = RetentionSettings()
    hits: HitSettings = HitSettings()
    limits: LimitSettings = LimitSettings()

    @model_validator(mode="before")
    @classmethod
    def _translate_old_lists(cls, given: dict[str, Any]) -> dict[str, Any]:
        return migrations.with_actions(given)

    def action_table(self) -> dict[str, Action]:
        """`actions`, with the default for each detector that it does not name."""
        defaults: dict[str, Action] = {
            each.name: "alert" if each.alerts_by_default else "show" for each in _detectors()
        }
        return overlaid(defaults | _KICKS_BY_DEFAULT, self.actions)


def find_config(given: Path | None = None) -> Path | None:
    if named := given or os.environ.get("Q2SENTRY_CONFIG"):
        return Path(named)
    usual = (platformdirs.user_config_path("q2sentry"), Path("/etc/q2sentry"))
    return next((file for d in usual if os.access(file := d / "config.toml", os.F_OK)), None)


def load_settings(config: Path | None = None, **flags: Any) -> Settings:
    """Flags that are None were not given."""
    file = find_config(config)
    from_file = _read_toml(file) if file else {}

    class Layered(Settings):
        @classmethod
        def settings_customise_sources(
            cls,
            settings_cls: type[BaseSettings],
            init_settings: PydanticBaseSettingsSource,
            env_settings: PydanticBaseSettingsSource,
            dotenv_settings: PydanticBaseSettingsSource,
            file_secret_settings: PydanticBaseSettingsSource,
        ) -> tuple[PydanticBaseSettingsSource, ...]:
            layers = _merged_actions(from_file, _with_unlisted_variables(env_settings()))
            return init_settings, *(InitSettingsSource(settings_cls, each) for each in layers)

    try:
        return Layered(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        sources = f"{file}, the environment and flags" if file else "the environment and flags"
        lines = (line.removeprefix("body: ") for line in explain(error, unknown="no such setting"))
        problems = "".join(f"\n  {line}" for line in lines)
        raise Q2SentryError(f"bad settings (from {sources}):{problems}") from None
    except SettingsError as error:
        raise Q2SentryError(f"bad setting in the environment: {error}") from None


def _with_unlisted_variables(parsed: dict[str, Any]) -> dict[str, Any]:
    """Adds what pydantic loses: old names, and a detector's action beside its check's."""
    ours = {
        name[len(_PREFIX) :].lower(): value
        for name, value in os.environ.items()
        if name.upper().startswith(_PREFIX) and value
    }
    actions = {
        name.removeprefix("actions__").replace("__", "."): value
        for name, value in ours.items()
        if name.startswith("actions__")
    }
    with_actions = {"actions": _flat(parsed.get("actions", {})) | actions} if actions else {}
    return parsed | migrations.lists_in(ours) | with_actions


def _merged_actions(file: dict[str, Any], environment: dict[str, Any]) -> list[dict[str, Any]]:
    """Both layers, the stronger first, with one table of actions for the two."""
    actions = overlaid(_flat(file.pop("actions", {})), _flat(environment.pop("actions", {})))
    return [environment | ({"actions": actions} if actions else {}), file]


def _read_toml(file: Path) -> dict[str, Any]:
    try:
        with attempting(f"read the settings file {file}"), file.open("rb") as stream:
            return tomllib.loads(as_text(stream, "strict").read())
    except UnicodeError as error:
        raise Q2SentryError(f"{file} is not valid TOML: save it as UTF-8 ({error})") from error
    except tomllib.TOMLDecodeError as error:
        raise Q2SentryError(f"{file} is not valid TOML: {error}") from error
