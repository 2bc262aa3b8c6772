"""Profiles and login caches that the tests write, used against the sandbox."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from botocore.utils import generate_login_cache_key
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from pcsdash.aws.calls import Place
from pcsdash.aws.credentials import Login, identity_of
from pcsdash.aws.errors import BadCredentials, RegionDisabled
from pcsdash.aws.pcs import list_resources
from pcsdash.pcs.kinds import Kind
from pcsdash.sandbox import DEFAULT_ACCOUNT, GOVCLOUD_ACCOUNT, GOVCLOUD_REGION
from pcsdash.sandbox.server import HttpReply, Server

SESSION = f"arn:aws:iam::{DEFAULT_ACCOUNT}:user/dana"


@pytest.fixture
def configure(sandbox, tmp_path, monkeypatch):
    def write(text, account=DEFAULT_ACCOUNT):
        key, secret = sandbox.keys(account)
        keys = f"[profile keys]\naws_access_key_id={key}\naws_secret_access_key={secret}\n"
        (tmp_path / "config").write_text(keys + text)
        monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))

    return write


@pytest.fixture
def log_in(sandbox, configure, tmp_path, monkeypatch):
    """Leaves what `aws login` does."""

    def write(minutes_left):
        key, secret = sandbox.keys()
        pem = ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        access = {
            "accessKeyId": key,
            "secretAccessKey": secret,
            "sessionToken": "t",
            "accountId": DEFAULT_ACCOUNT,
        }
        access["expiresAt"] = (datetime.now(UTC) + timedelta(minutes=minutes_left)).isoformat()
        token = {"accessToken": access, "refreshToken": "r", "clientId": "c", "dpopKey": pem.decode()}
        (tmp_path / f"{generate_login_cache_key(SESSION)}.json").write_text(json.dumps(token))

    configure(f"[profile dana]\nlogin_session={SESSION}\n")
    monkeypatch.setenv("AWS_LOGIN_CACHE_DIRECTORY", str(tmp_path))
    return write


def test_credentials_from_aws_login_work(log_in):
    log_in(minutes_left=14)
    assert identity_of(Login("us-east-1", profile="dana")).account_id == DEFAULT_ACCOUNT


def test_after_a_logout_it_says_to_log_in_again(log_in):
    with pytest.raises(BadCredentials, match="Log in again with `aws login`"):
        identity_of(Login("us-east-1", profile="dana"))


def test_an_expired_login_says_to_log_in_again(log_in, monkeypatch):
    log_in(minutes_left=-60)
    refusal = {"__type": "AccessDeniedException", "error": "TOKEN_EXPIRED", "message": "Expired"}
    sign_in = Server(lambda request: HttpReply(401, json.dumps(refusal).encode(), {}), 0)
    monkeypatch.setenv("AWS_ENDPOINT_URL_SIGNIN", f"http://127.0.0.1:{sign_in.port}")
    try:
        with pytest.raises(BadCredentials, match=r"Log in again with `aws login`.*expired"):
            identity_of(Login("us-east-1", profile="dana"))
    finally:
        sign_in.stop()


@pytest.mark.parametrize(
    ("account", "region", "line"),
    [
        (DEFAULT_ACCOUNT, "ap-south-2", ""),
        (GOVCLOUD_ACCOUNT, GOVCLOUD_REGION, ""),
        (GOVCLOUD_ACCOUNT, GOVCLOUD_REGION, "region=us-east-1"),
    ],
)
def test_a_profiles_role_is_assumed_in_the_accounts_region(sandbox, configure, account, region, line):
    configure(f"[profile role]\nrole_arn={sandbox.role_arn(account)}\nsource_profile=keys\n{line}", account)
    identity_of(Login(region, profile="role"))
    assert [call.region for call in sandbox.calls if call.operation == "AssumeRole"] == [region]


@pytest.mark.parametrize("profile", ["guarded", "chained"])
def test_a_profile_that_needs_an_mfa_code_is_refused_without_a_prompt(sandbox, configure, profile):
    role = f"role_arn={sandbox.role_arn()}"
    configure(
        f"[profile guarded]\n{role}\nsource_profile=keys\nmfa_serial=GAHT12345678\n"
        f"[profile chained]\n{role}\nsource_profile=guarded\n"
    )
    with pytest.raises(BadCredentials, match="The profile guarded has mfa_serial"):
        identity_of(Login("us-east-1", profile=profile))
    assert sandbox.calls == []


@pytest.mark.parametrize("home", ["us-east-1", "af-south-1"])
def test_a_disabled_region_is_not_blamed_on_the_credentials(sandbox, home):
    sandbox.disable_region("af-south-1")
    with pytest.raises(RegionDisabled, match="has not enabled it"):
        list_resources(Place(Login(home), "af-south-1"), Kind.CLUSTER)


def test_bad_keys_in_an_opt_in_region_are_still_bad_keys(sandbox, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "revoked")
    with pytest.raises(BadCredentials):
        identity_of(Login("af-south-1"))
