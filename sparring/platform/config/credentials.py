"""Keeps the secrets in URIs out of configs, logs and parameters."""

import re

# People leave "@" and "/" unescaped in passwords, so only a port tells a host from a user.
# Azure's schemes put the container in the user's place, and that is no secret.
_USER = re.compile(r"(?<=://)(?<!abfs://)(?<!abfss://)(?<!wasbs://)(?:[^/\s]*|[^/\s:\[]+:(?!\d*/)[^\s@]*)@")
_SECRET_PARAMETER = re.compile(
    r"(?<=[?&])[\w.-]*(?:password|passwd|pwd|secret|token|key|sig|signature|credential)=[^&\s]*&?", re.I
)
_URI = re.compile(r"://\S+")


def without_credentials(text: str) -> str:
    """`text`, with no user, password or secret query parameter in any URI that it holds."""

    def clean(uri: re.Match[str]) -> str:
        cleaned, secrets = _SECRET_PARAMETER.subn("", uri[0])
        return cleaned.rstrip("?&") if secrets else cleaned

    return _URI.sub(clean, _USER.sub("", text))
