"""The run's only output, without the names and secrets that would stop its owner from sharing it."""

import re
from collections.abc import Mapping
from typing import TextIO
from urllib.parse import urlsplit

SECRET_WORDS = ("TOKEN", "PASSWORD", "PASSPHRASE", "PASSCODE", "SECRET", "CREDENTIAL", "_PWD", "PRIVATE_KEY")
NAMES = {"SNOWFLAKE_USER": "user", "SNOWFLAKE_HOST": "account", "SASTRUGI_LIVE_VOLUME": "volume"}
NAMES |= {"SASTRUGI_LIVE_EXTERNAL_VOLUME": "volume"}
STORAGE = re.compile(r"\b(?:s3\w*|gc?s|abfss?|wasbs?|azure)://([^/\s\"'\\,]+)", re.IGNORECASE)
HOST = r"[\w.-]+\.(?:{})\b"
PATTERNS = [
    (r"\beyJ[\w-]+\.[\w-]+\.[\w-]*", "<token>"),
    (r"\b(?:ver:\d+-hint:|AKIA|ASIA|ya29\.)[\w+/=:.-]+", "<token>"),
    (r"(Bearer |Token=\"|[?&](?:sig|X-Amz-[\w-]+|X-Goog-[\w-]+)=)[^\s\"&]+", r"\1<token>"),
    (r"\barn:aws[\w-]*:[^\s\"',]+", "<arn>"),
    (HOST.format(r"snowflakecomputing\.(?:com|cn)"), "<account>"),
    (HOST.format(r"amazonaws\.com|core\.windows\.net|googleapis\.com|gserviceaccount\.com"), "<storage>"),
]


class Redactor:
    def __init__(self) -> None:
        self.hidden: dict[str, str] = {}

    def hide(self, text: str, label: str = "token") -> None:
        if text:
            self.hidden.setdefault(text, f"<{label}>")

    def hide_settings(self, env: Mapping[str, str]) -> None:
        for name, value in env.items():
            if name in NAMES:
                self.hide(value, NAMES[name])
            elif name.startswith(("SNOWFLAKE_", "SASTRUGI_", "AWS_", "PRIVATE_KEY_")) and any(
                word in name for word in SECRET_WORDS
            ):
                self.hide(value)
        given = env.get("SNOWFLAKE_ACCOUNT", "")
        labels = (urlsplit(given).hostname or given).split(".")
        # `org-account` and `org.account` name two things, and a host has `-` for `_`.
        second = [label for label in labels[1:2] if "-" not in label and label != "snowflakecomputing"]
        for name in [labels[0], *labels[0].split("-", 1), *second]:
            for spelling in (name, name.replace("_", "-"), name.replace("-", "_")):
                self.hide(spelling, "account")

    def __call__(self, text: str) -> str:
        # A bucket is learnt from a location, and is then hidden wherever it stands alone too.
        for authority in STORAGE.findall(text):
            for name in re.sub(r"\.(?:dfs|blob)\.core\..*", "", authority).split("@"):
                self.hide(name, "storage")
        for pattern, replacement in PATTERNS:
            text = re.sub(pattern, replacement, text)
        for hidden in sorted(self.hidden, key=len, reverse=True):
            # A short name may be part of any word.
            pattern = re.escape(hidden) if len(hidden) > 11 else rf"(?<![a-z0-9<]){re.escape(hidden)}(?![a-z0-9])"
            text = re.sub(pattern, self.hidden[hidden], text, flags=re.IGNORECASE)
        return text


class Log:
    def __init__(self, output: TextIO) -> None:
        self.output = output
        self.redactor = Redactor()

    def __call__(self, text: str) -> None:
        print(self.redactor(text), file=self.output, flush=True)

    def explained(self, headline: str, detail: object) -> None:
        """The detail is cut only after redaction, which would miss half a secret."""
        lines = self.redactor(str(detail)).strip()[:4000].splitlines()
        self("\n".join([headline, *(f"           {line}" for line in lines)]))
