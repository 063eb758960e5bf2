"""Questions about keys and tokens."""

import time
from collections.abc import Callable

from live.probes.context import OUR_CLIENT, Context, Unanswered


def jwt_rules(context: Context) -> None:
    """whether a JWT's account may have - for _, and which endpoints refuse one that is over 60 s old"""
    account, http = context.account, context.http

    def login(jwt: str) -> str:
        with http.session(OUR_CLIENT, jwt):
            return "accepted"

    def send(endpoint: Callable[[str], object], has_dashes: bool, age: int) -> object:
        if not account.key_file:
            raise Unanswered("needs SNOWFLAKE_PRIVATE_KEY_FILE")
        if has_dashes and "_" not in account.name:
            raise Unanswered("needs an account with _ in its name")
        return endpoint(account.jwt(account.name.replace("_", "-") if has_dashes else None, age))

    endpoints = {"login": login, "Horizon": http.exchange, "the SQL API": lambda jwt: http.statement("SELECT 1", jwt)}
    for name, endpoint in endpoints.items():
        context.ask(f"a fresh JWT at {name}", send, endpoint, False, 0)
        context.ask(f"a JWT with - for _ at {name}", send, endpoint, True, 0)
        context.ask(f"a JWT that is 120 s old at {name}", send, endpoint, False, 120)


def tokens(context: Context) -> None:
    """Horizon's tokens: their life, mixed-case roles, external OAuth, and the reply to one that has expired"""
    http = context.http

    def scoped(spelling: str) -> object:
        return http.exchange(role=spelling.format(context.setting("MIXED_CASE_ROLE")))

    def expired() -> object:
        http.token()
        oldest = http.tokens[0]
        if oldest.expires_at > context.deadline:
            raise Unanswered(f"needs SASTRUGI_LIVE_WAIT_SECONDS to be {oldest.expires_at - context.deadline:.0f} more")
        time.sleep(max(0, oldest.expires_at - time.time()))
        refused = context.seconds_until(lambda: not http.config(oldest.text).is_ok, limit=300, step=2)
        return f"refused {refused} of its stated end; now {http.config(oldest.text)}"

    context.ask("expires_in", lambda: http.exchange().expect().get("expires_in"))
    context.ask("an ordinary role in lower case", lambda: http.exchange(role=context.account.role.lower()))
    context.ask("a mixed-case role, bare", scoped, "{}")
    context.ask("a mixed-case role, in quotes", scoped, '"{}"')
    context.ask("an external OAuth token as the bearer", lambda: http.config(context.setting("OAUTH_TOKEN")))
    context.ask("an external OAuth token, exchanged", lambda: http.exchange(context.setting("OAUTH_TOKEN")))
    context.ask("a token that has expired", expired)
