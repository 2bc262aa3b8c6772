"""Shell scripts that put a CLI filter on a node."""

import base64
import hashlib
import shlex

# The filter is embedded as base64, so nothing in it can end the here-document or be expanded. The file is
# checked and then renamed into place, because a partial file would fail every submission.
_INSTALLER = """\
#!/bin/sh
# Installs a Slurm CLI filter. Written by pcsdash.
# Usage: install.sh PATH...    (DESTDIR, if set, is put in front of each PATH)
set -eu

if [ "$#" -eq 0 ]; then
    echo "usage: $0 /path/to/cli_filter.lua..." >&2
    exit 2
fi
umask 022
for path in "$@"; do
    target="${{DESTDIR:-}}$path"
    mkdir -p "$(dirname "$target")"
    staged="$(mktemp "$target.XXXXXX")"
    trap 'rm -f "$staged"' EXIT
    base64 -d >"$staged" <<'END_OF_FILTER'
{payload}END_OF_FILTER
    if [ "$(sha256sum <"$staged" | cut -d ' ' -f 1)" != {checksum} ]; then
        echo "The CLI filter does not match its checksum, and was not installed." >&2
        exit 1
    fi
    chmod 644 "$staged"
    mv -fT "$staged" "$target"
    echo "Installed the CLI filter at $target"
done
"""

_USER_DATA = """\
MIME-Version: 1.0
Content-Type: multipart/mixed; boundary="==BOUNDARY=="

--==BOUNDARY==
Content-Type: text/x-shellscript; charset="utf-8"

#!/bin/sh
set -eu
script="$(mktemp)"
aws s3 cp {location} "$script"
echo "{checksum}  $script" | sha256sum -c -
for path in {paths}; do
    install -D -m 644 "$script" "$path"
done

--==BOUNDARY==--
"""


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def installer(script: bytes) -> bytes:
    """A shell script that embeds the filter, and writes it to each path argument. It needs coreutils."""
    return _INSTALLER.format(payload=base64.encodebytes(script).decode(), checksum=checksum(script)).encode()


def user_data(location: str, script_checksum: str, path: str, *more_paths: str) -> str:
    """Launch template user data that copies the filter from S3. It needs the AWS CLI in the AMI."""
    paths = shlex.join([path, *more_paths])
    return _USER_DATA.format(location=shlex.quote(location), checksum=script_checksum, paths=paths)
