"""Loading an account's credentials through boto3's chain, and making clients with them.

Keys live only in this module's memory. They are loaded again before they can expire, and each load
checks that they belong to the expected account.
"""

import os
import re
import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import boto3
import botocore.loaders
import botocore.session
from botocore.config import Config
from botocore.utils import get_environ_proxies
from django.conf import settings

from pcsdash.aws import backoff
from pcsdash.aws.errors import AwsError, BadCredentials, NoAnswer, RegionDisabled, translated
from pcsdash.pcs.regions import is_opt_in, partition_of

# botocore renews the credentials that it manages at least ten minutes before they expire.
_CHAIN_SECONDS = 9 * 60
_LOGIN_SECONDS = 4 * 60  # It renews those from `aws login` only five minutes before.
_ROLE_MARGIN_SECONDS = 5 * 60
_UNKNOWN_KEY = ("AuthFailure", "InvalidAccessKeyId", "InvalidClientTokenId", "UnrecognizedClientException")

# Reading the service models takes most of a new session's time, so all sessions share one loader.
_loader = botocore.loaders.create_loader()
# A client uses about 250 KB, and takes only milliseconds to create again.
_MOST_CLIENTS = 64
_clients: OrderedDict[tuple[object, str, str, "Patience"], Any] = OrderedDict()
_client_lock = threading.Lock()
# AWS's hosts are the same for every account, so clients share their connections, whose number then grows with
# neither accounts nor renewals. Each of these keeps idle ones to the last ten hosts, within half
# the limit on open files.
_connections: dict[tuple[object, ...], Any] = {}
_IDLE_PER_HOST = min(os.sysconf("SC_OPEN_MAX") // 20, 48)


@dataclass(frozen=True)
class Login:
    """How to get credentials. It holds no secret."""

    region: str  # the region for STS calls, which also determines the partition
    account_id: str = ""  # when given, other accounts' credentials are refused
    profile: str = ""
    role_arn: str = ""
    external_id: str = ""
    user: str = ""  # on whose behalf, for the role's session name


class Patience(Enum):
    BACKGROUND = auto()  # retries with back-off
    INTERACTIVE = auto()  # short timeouts, because a user is waiting
    BULK = auto()  # for large pages, which AWS is slow to build; two tries end within a default lease
    WRITE = auto()  # one try, which ends within a lease


def _config(patience: Patience) -> Config:
    connect, read, attempts = {
        Patience.BACKGROUND: (5.0, 15.0, 5),
        Patience.INTERACTIVE: (3.0, 5.0, 2),
        Patience.BULK: (3.0, 25.0, 2),
        Patience.WRITE: (settings.LEASE_SECONDS / 4, settings.LEASE_SECONDS / 2, 1),
    }[patience]
    return Config(
        connect_timeout=connect,
        read_timeout=read,
        retries={"mode": "standard", "total_max_attempts": attempts},
        max_pool_connections=_IDLE_PER_HOST,
        parameter_validation=patience is not Patience.BACKGROUND,  # AWS checks them too
        user_agent_extra="pcsdash",
    )


class Identity:
    """One load of a login's credentials, and the clients that sign with them."""

    def __init__(self, login: Login, patience: Patience) -> None:
        core = botocore.session.Session(profile=login.profile or None)
        self._session = boto3.Session(botocore_session=core)
        core.register_component("data_loader", _loader)
        self._ca_bundle = core.get_config_variable("ca_bundle")
        chain = _chain(core, login.region)
        frozen = chain.get_frozen_credentials()
        self._sign_with(frozen.access_key, frozen.secret_key, frozen.token)
        self.good_until = time.time() + (_LOGIN_SECONDS if chain.method == "login" else _CHAIN_SECONDS)
        with self.calling(login.region):
            if login.role_arn:
                self._assume_role(login, patience)
            caller = self.client("sts", login.region, patience).get_caller_identity()
        self.account_id: str = caller["Account"]
        self.arn: str = caller["Arn"]
        if login.account_id not in ("", self.account_id):
            message = f"The credentials belong to account {self.account_id}, not to {login.account_id}."
            raise BadCredentials("WrongAccount", message)

    def client(self, service: str, region: str, patience: Patience) -> Any:
        key = (self._signer, service, region, patience)
        with _client_lock:  # sessions and their loader are not thread-safe; clients are
            if key not in _clients:
                _clients[key] = self._new_client(service, region, patience)
                if len(_clients) > _MOST_CLIENTS:
                    _clients.popitem(last=False)
            _clients.move_to_end(key)
            return _clients[key]

    @contextmanager
    def calling(self, region: str) -> Iterator[None]:
        """Translate a call's errors. In a disabled region, AWS calls good keys invalid, so ask in another."""
        try:
            with translated():
                yield
        except BadCredentials as error:
            if is_opt_in(region) and error.code in _UNKNOWN_KEY and self._works_in("us-east-1"):
                message = f"{region} is an opt-in region, and this account has not enabled it."
                raise RegionDisabled("RegionDisabled", message, error.request_id) from error
            raise

    def _works_in(self, region: str) -> bool:
        with suppress(AwsError), translated():
            self.client("sts", region, Patience.INTERACTIVE).get_caller_identity()
            return True
        return False

    def _new_client(self, service: str, region: str, patience: Patience) -> Any:
        session: Any = self._session
        client = session.client(service, region, config=_config(patience), **self._keys)
        # botocore has no public way to share connections. The key is all that differs between its pools.
        proxied = bool(get_environ_proxies(client.meta.endpoint_url))
        key = (patience, client.meta.config.read_timeout, self._ca_bundle, proxied)
        client._endpoint.http_session = _connections.setdefault(key, client._endpoint.http_session)
        return client

    def _sign_with(self, access_key: str | None, secret_key: str | None, token: str | None) -> None:
        self._keys = {
            "aws_access_key_id": access_key,
            "aws_secret_access_key": secret_key,
            "aws_session_token": token,
        }
        self._signer = object()  # stands for these keys in `_clients`

    def _assume_role(self, login: Login, patience: Patience) -> None:
        request = {"RoleArn": login.role_arn, "RoleSessionName": session_name(login.user)}
        if login.external_id:
            request["ExternalId"] = login.external_id
        keys = self.client("sts", login.region, patience).assume_role(**request)["Credentials"]
        self._sign_with(keys["AccessKeyId"], keys["SecretAccessKey"], keys["SessionToken"])
        self.good_until = keys["Expiration"].timestamp() - _ROLE_MARGIN_SECONDS


def _chain(core: botocore.session.Session, region: str) -> Any:
    """The credentials that boto3's chain finds, before any role in a profile is assumed."""
    # Such a role is assumed in the session's region. With none, botocore would use STS's global endpoint,
    # which is outside GovCloud, and whose tokens opt-in regions reject.
    configured = core.get_config_variable("region")
    if not configured or partition_of(configured) != partition_of(region):
        core.set_config_variable("region", region)
    chain = core.get_credentials()
    if chain is None:
        raise BadCredentials("NoCredentials", "Unable to locate credentials")
    if chain.method == "assume-role":
        _refuse_mfa(dict(core.full_config["profiles"]), core.profile or "default")
    return chain


def _refuse_mfa(profiles: dict[str, Any], name: str) -> None:
    """botocore would prompt on the server's terminal for the code of any role in the chain of profiles."""
    while "role_arn" in (profile := profiles.pop(name, {})):
        if "mfa_serial" in profile:
            message = (
                f"The profile {name} has mfa_serial, and a server cannot ask for an MFA code. "
                "Use a role that needs no MFA, single sign-on, or `aws login`."
            )
            raise BadCredentials("MfaRequired", message)
        name = profile.get("source_profile", "")
        if "aws_access_key_id" in profiles.get(name, {}):
            return  # botocore uses a source profile's keys, and ignores its role.


_identities: dict[Login, Identity] = {}
_login_locks: defaultdict[Login, threading.Lock] = defaultdict(threading.Lock)
_unanswered: dict[Login, tuple[float, NoAnswer]] = {}  # when a load last got no answer


def identity_of(login: Login, patience: Patience = Patience.INTERACTIVE) -> Identity:
    asked = time.monotonic()
    with _login_locks[login]:
        if (identity := _identities.get(login)) and identity.good_until > time.time():
            return identity
        # Those who waited for a load share its timeout, or each would wait for the timeouts of all before it.
        if (last := _unanswered.get(login)) and last[0] > asked:
            raise last[1]
        try:
            with translated():
                identity = _identities[login] = Identity(login, patience)
        except NoAnswer as error:
            _unanswered[login] = (time.monotonic(), error)
            raise
        return identity


def forget(login: Login | None = None) -> None:
    """Drop loaded credentials (all of them, by default), so that the next call loads them again."""
    if login:
        _identities.pop(login, None)
    else:
        _identities.clear()
        backoff.forget()


def session_name(user: str) -> str:
    """The session name under which CloudTrail shows pcsdash's calls through a role."""
    return re.sub(r"[^\w+=,.@-]", "-", f"pcsdash-{user}" if user else "pcsdash", flags=re.ASCII)[:64]
