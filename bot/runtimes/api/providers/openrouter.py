"""OpenRouter, which the OpenAI SDK reaches. Only those who use it load its model class."""

from pydantic_ai.models import Model
from pydantic_ai.models.openrouter import OpenRouterModel
from pydantic_ai.providers.openrouter import OpenRouterProvider
from pydantic_ai.settings import ModelSettings

from bot.runtimes.api.providers.openai import OpenAISdkProvider


class OpenRouter(OpenAISdkProvider):
    """OpenRouter. Its model class sends back `reasoning_details`, and sets cache marks."""

    default_url = "https://openrouter.ai/api/v1"

    def settings(self, model: Model, effort: str | None, session_id: str) -> ModelSettings:
        return self._thinking(effort) | ModelSettings(cache=True)

    def _build_model(self, name: str) -> Model:
        return OpenRouterModel(name, provider=OpenRouterProvider(openai_client=self._client))

    def warm(self) -> None:
        _ = self._build_model("openai/warm-up").profile, self._client.chat.completions
