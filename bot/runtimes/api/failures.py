"""A provider's errors in Roost's words. Its own words go only into a failure's `detail`."""

import json

from pydantic_ai import exceptions as errors

from bot.base.wording import excerpt
from bot.runtimes.protocol import SEE_DETAILS, ContextFull, RuntimeFailure
from bot.runtimes.setup import Setup

# Servers give these causes under any status, so they are known by their words.
WINDOW_FULL = ("context size", "context length", "context window", "input is too long")
BAD_KEY = (
    *("api key not valid", "api_key_invalid", "api key expired", "incorrect api key"),
    *("invalid api key", "invalid_api_key", "invalid x-api-key", "invalid subscription key"),
    *("authentication failed", "security token included", "unable to locate credentials"),
)
NO_CREDIT = ("credit balance is too low", "insufficient credits", "insufficient balance")
NO_MODEL = ("model identifier is invalid", "not a valid model id")
TOO_LARGE = ("request_too_large", "entity too large", "payload size exceeds", "payload too large")
MALFORMED_CALL = ("failed to parse input", "error parsing tool call", "failed to parse tool call")
SERVER_FLAGS = {
    "--jinja": "`--jinja`",
    "--enable-auto-tool-choice": "`--enable-auto-tool-choice` and `--tool-call-parser`",
}
"""What llama.cpp and vLLM must be started with to take tools, by the flag that they name."""

LONGEST_WAIT = 60
MAX_DETAIL = 1_000


class Rejected(RuntimeFailure):
    """The provider objects to the request itself, and would do so again."""


class Silence(errors.ModelAPIError):
    """The server took the request, and sent nothing before the deadline for its first byte."""


def mentions(error: Exception, *words: str) -> bool:
    """Whether the provider's error contains any of these lower-case phrases."""
    said = str(getattr(error, "body", None) or error).lower()
    return any(word in said for word in words)


def is_overflow(error: Exception) -> bool:
    too_long = isinstance(error, errors.ModelContextWindowExceededError)
    return too_long or mentions(error, *WINDOW_FULL)


def is_too_large(error: Exception) -> bool:
    """Whether the request had too many bytes, for the provider or for a proxy before it."""
    return getattr(error, "status_code", None) == 413 or mentions(error, *TOO_LARGE)


def is_rejection(error: Exception) -> bool:
    """Whether something in the request was at fault, and not the account, server or length."""
    return isinstance(error, errors.ModelRequestRejectedError | errors.UserError) and not (
        isinstance(error, errors.ModelAuthenticationError | errors.ModelNotFoundError)
        or mentions(error, *BAD_KEY, *NO_CREDIT, *NO_MODEL, *SERVER_FLAGS)
        or is_overflow(error)
    )


def misses_reasoning(error: Exception) -> bool:
    """Whether the server wants `reasoning_content` on the model's earlier messages."""
    return mentions(error, "reasoning_content") and mentions(error, "passed back", "missing")


def refuses_effort(error: Exception) -> bool:
    """Whether the model takes no effort at all, as opposed to not this one."""
    names_it = mentions(error, "reasoning.effort", "reasoning_effort")
    return names_it and mentions(error, "unsupported parameter", "unrecognized request argument")


def is_outage(error: Exception) -> bool:
    """Whether the service cannot answer anything now, so that another should be tried."""
    is_spent = isinstance(error, errors.ModelQuotaExceededError) or mentions(error, *NO_CREDIT)
    return is_spent or _retry_plan(error) is not None


def retry(error: Exception, failures: int) -> tuple[float, str] | None:
    """How long to wait before asking again and what to say meanwhile, if that may help."""
    if (plan := _retry_plan(error)) is None:
        return None
    cause, waits = plan
    asked_for = getattr(error, "retry_after", None)
    if failures >= len(waits) or (asked_for or 0) > LONGEST_WAIT:
        return None
    seconds = waits[failures] if asked_for is None else asked_for
    return seconds, f"{cause}. Trying again" + (f" in {seconds:.0f} s." if seconds >= 1 else ".")


def _retry_plan(error: Exception) -> tuple[str, list[int]] | None:
    """For trouble that may pass, its name and the seconds to wait before each further try."""
    match error:
        case errors.ModelRateLimitError():
            return "The model is rate limited", [1, 2, 5, 15, 30]
        case _ if is_overflow(error) or mentions(error, *MALFORMED_CALL, *SERVER_FLAGS, *BAD_KEY):
            return None
        case Silence():
            return "The model's server sent nothing", [0]
        case errors.ModelUnavailableError():
            return "The model is overloaded", [1, 2, 5]
        case errors.ModelServerError():
            return "The model's server failed", [1, 2]
        case errors.ModelConnectionError() | errors.ModelEmptyResponseError():
            return "The model's server did not answer", [0, 1]
    return None


def explain(error: Exception, setup: Setup, model: str) -> RuntimeFailure:
    """The failure to show for an error that will not be retried."""
    detail = own_words(error)
    status = f" (HTTP {error.status_code})" if isinstance(error, errors.ModelHTTPError) else ""
    if is_overflow(error):
        return ContextFull("The conversation no longer fits the model's window.", detail=detail)
    if is_too_large(error) and not isinstance(error, errors.ModelRateLimitError):
        return ContextFull(
            f"The request was too large for the model's server, or a proxy before it{status}.",
            detail=detail,
        )
    if is_rejection(error) and not mentions(error, *MALFORMED_CALL):
        return Rejected(
            f"The provider refused the request{status}. {SEE_DETAILS}",
            detail=detail,
        )
    return RuntimeFailure(_cause(error, setup, excerpt(model), status), detail=detail)


def own_words(error: Exception) -> str:
    """What the provider said. It may quote a key or a message, so only owners see it, redacted."""
    match getattr(error, "body", None):
        case {"error": {"metadata": {"raw": str(said)}}} | {"metadata": {"raw": str(said)}}:
            pass  # OpenRouter passes on the words of the provider behind it.
        case {"error": {"message": str(said)} | str(said)} | {"message": str(said)}:
            pass
        case {"Error": {"Message": str(said)}} | str(said):
            pass
        case None:
            said = str(error)
        case body:
            said = json.dumps(body, default=str)
    return said[:MAX_DETAIL]


def _cause(error: Exception, setup: Setup, model: str, status: str) -> str:
    variable = f"`{setup.api_key_env}`" if setup.api_key_env else "the variable in `api_key_env`"
    address = "`base_url`" if setup.base_url else "`provider`"
    for flag, flags in SERVER_FLAGS.items():
        if mentions(error, flag):
            return f"The model's server was started without tool calling. Start it with {flags}."
    if mentions(error, *MALFORMED_CALL):
        return (
            "The model wrote a tool call that its server could not read. Retry, or choose a "
            "stronger `model`."
        )
    if isinstance(error, errors.ModelQuotaExceededError) or mentions(error, *NO_CREDIT):
        return "The model account's quota or credit is used up. Add more with the provider."
    if isinstance(error, errors.ModelNotFoundError) or mentions(error, *NO_MODEL):
        return f"The provider has no model named {model}. Check `model` and {address}."
    is_bad_key = mentions(error, *BAD_KEY)
    if is_bad_key or isinstance(error, errors.ModelAuthenticationError):
        if not setup.api_key:
            return f"The model's server wants a key. Set {variable} and restart Roost."
        if is_bad_key or getattr(error, "status_code", None) != 403:
            return f"The provider rejected the key. Correct {variable} and restart Roost."
    match error:
        case errors.ModelHTTPError(status_code=403):
            return (
                f"The key in {variable} may not use {model}{status}. "
                "Check the key's permissions with the provider, or choose another `model`."
            )
        case errors.ModelRateLimitError():
            return "The model is still rate limited. Retry later, or raise the provider's limit."
        case Silence():
            return "The model's server took the request and sent nothing. Retry in a while."
        case errors.ModelConnectionError(phase="read"):
            return "The connection to the model broke, and its answer was cut short. Retry."
        case errors.ModelConnectionError():
            is_own = setup.base_url or setup.provider == "ollama"
            check = "that it is running, and `base_url`" if is_own else "the network"
            return f"The model's server cannot be reached. Check {check}."
        case errors.ModelUnavailableError() | errors.ModelServerError():
            return f"The model's server is failing or overloaded{status}. Retry in a while."
        case errors.ContentFilterError():
            return "The provider's content filter stopped the answer. Reword the message."
        case errors.ModelAPIError(in_stream=True):
            return f"The provider reported an error in the middle of its answer. {SEE_DETAILS}"
    return f"The server's answer was not a model's{status}. Retry, or check {address}."
