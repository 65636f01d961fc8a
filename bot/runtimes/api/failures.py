"""A provider's errors in Roost's words. What the provider itself said is never repeated."""

from pydantic_ai import exceptions as errors

from bot.base.wording import excerpt
from bot.runtimes.protocol import Overflow, RuntimeFailure
from bot.runtimes.setup import Setup

WINDOW_FULL = ("context size", "context length", "context window")
"""How llama.cpp, LM Studio and Ollama say that a conversation is too long."""
LONGEST_WAIT = 60


class Rejected(RuntimeFailure):
    """The provider objects to the request itself, and would do so again."""


def mentions(error: Exception, *words: str) -> bool:
    """Whether the provider's error contains any of these lower-case phrases."""
    said = str(getattr(error, "body", None) or error).lower()
    return any(word in said for word in words)


def is_rejection(error: Exception) -> bool:
    """True if the request was at fault, and not the key, the model's name or the length."""
    other = (errors.ModelAuthenticationError, errors.ModelNotFoundError)
    return (
        isinstance(error, errors.ModelRequestRejectedError | errors.UserError)
        and not isinstance(error, other)
        and not is_overflow(error)
    )


def is_overflow(error: Exception) -> bool:
    return isinstance(error, errors.ModelContextWindowExceededError) or mentions(
        error, *WINDOW_FULL
    )


def retry(error: Exception, failures: int) -> tuple[float, str] | None:
    """How long to wait before asking again and what to say meanwhile, if that may help."""
    match error:
        case errors.ModelRateLimitError():
            cause, waits = "The model is rate limited", [1, 2, 5, 15, 30]
        case errors.ModelUnavailableError():
            cause, waits = "The model is overloaded", [1, 2, 5]
        case errors.ModelServerError() if not is_overflow(error):
            cause, waits = "The model's server failed", [1, 2]
        case errors.ModelConnectionError():
            cause, waits = "The model's server did not answer", [0, 1]
        case _:
            return None
    if failures >= len(waits) or (error.retry_after or 0) > LONGEST_WAIT:
        return None
    seconds = waits[failures] if error.retry_after is None else error.retry_after
    return seconds, f"{cause}. Trying again" + (f" in {seconds:.0f} s." if seconds >= 1 else ".")


def explain(error: Exception, setup: Setup, model: str) -> RuntimeFailure:
    """The failure to show for an error that will not be retried."""
    if is_overflow(error):
        return Overflow("The conversation no longer fits the model's window.")
    status = f" (HTTP {error.status_code})" if isinstance(error, errors.ModelHTTPError) else ""
    if is_rejection(error):
        return Rejected(
            f"The provider refused the request{status}. Reword the message, or check that "
            "the model suits the agent's `effort` and tools."
        )
    return RuntimeFailure(_cause(error, setup, excerpt(model), status))


def _cause(error: Exception, setup: Setup, model: str, status: str) -> str:
    variable = f"`{setup.api_key_env}`" if setup.api_key_env else "the variable in `api_key_env`"
    address = "`base_url`" if setup.base_url else "`provider`"
    match error:
        case errors.ModelAuthenticationError() if not setup.api_key:
            return f"The model's server wants a key. Set {variable} and restart Roost."
        case errors.ModelHTTPError(status_code=403):
            return (
                f"The key in {variable} may not use {model}{status}. "
                "Check the key's permissions with the provider, or choose another `model`."
            )
        case errors.ModelAuthenticationError():
            return f"The provider rejected the key. Correct {variable} and restart Roost."
        case errors.ModelNotFoundError():
            return f"The provider has no model named {model}. Check `model` and {address}."
        case errors.ModelQuotaExceededError():
            return "The model account's quota or credit is used up. Add more with the provider."
        case errors.ModelRateLimitError():
            return "The model is still rate limited. Retry later, or raise the provider's limit."
        case errors.ModelConnectionError(phase="read"):
            return "The connection to the model broke before its answer ended. Retry."
        case errors.ModelConnectionError():
            check = "that it is running, and `base_url`" if setup.base_url else "the network"
            return f"The model's server cannot be reached. Check {check}."
        case errors.ModelUnavailableError() | errors.ModelServerError():
            return f"The model's server is failing or overloaded{status}. Retry in a while."
        case errors.ContentFilterError():
            return "The provider's content filter stopped the answer. Reword the message."
    return f"The server's answer was not a model's{status}. Retry, or check {address}."
