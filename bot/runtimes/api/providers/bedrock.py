"""Amazon Bedrock's Converse API."""

import re
from typing import Any

import boto3
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError
from pydantic_ai.models import Model
from pydantic_ai.models.bedrock import BedrockConverseModel
from pydantic_ai.providers.bedrock import BedrockProvider
from pydantic_ai.settings import ModelSettings

from bot.runtimes.api.providers.base import CONNECT_SECONDS, Provider
from bot.runtimes.protocol import RuntimeFailure
from bot.runtimes.setup import Setup

DEFAULT_REGION = "us-east-1"
READ_SECONDS = 600
"""boto3 reads on a thread, which cannot be cancelled, so a stalled answer must end by itself."""
CLAUDE_OUTPUT_TOKENS = 32_000
"""Bedrock reserves a request's whole limit from the account's quota, so ask for less than all."""
REGION_IN_URL = re.compile(r"\.([a-z]{2}(?:-[a-z]+)+-\d+)\.")


class Bedrock(Provider):
    """Signs in with a Bedrock API key if there is one, and otherwise as AWS's own tools do."""

    sdk_errors = (BotoCoreError,)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        try:
            self._client = _connect(setup)
        except BotoCoreError as error:
            raise RuntimeFailure(
                "Roost cannot sign in to AWS. Set `AWS_BEARER_TOKEN_BEDROCK`, or correct the AWS "
                "credentials, and restart Roost.",
                detail=str(error),
            ) from None
        self._provider = BedrockProvider(bedrock_client=self._client)

    def settings(self, model: Model, effort: str | None, session_id: str) -> ModelSettings:
        settings = self._thinking(effort) | ModelSettings(cache=True)
        if model.profile.get("anthropic_max_output_tokens") and effort not in ("xhigh", "max"):
            settings["max_tokens"] = CLAUDE_OUTPUT_TOKENS
        return settings

    def _build_model(self, name: str) -> Model:
        # An ARN ends in the model's ID, unless it is that of an application's own profile.
        profile = self._provider.model_profile(name.rpartition("/")[2])
        return BedrockConverseModel(name, provider=self._provider, profile=profile)

    async def _list_models(self) -> list[str]:
        """None: the list belongs to another AWS service, which needs further permissions."""
        return []

    async def close(self) -> None:
        self._client.close()


def _connect(setup: Setup) -> Any:
    aws = setup.aws
    session = boto3.Session(
        aws_access_key_id=aws.get("AWS_ACCESS_KEY_ID"),
        aws_secret_access_key=aws.get("AWS_SECRET_ACCESS_KEY"),
        aws_session_token=aws.get("AWS_SESSION_TOKEN"),
        profile_name=aws.get("AWS_PROFILE"),
    )
    in_url = REGION_IN_URL.search(setup.base_url or "")
    region = aws.get("AWS_REGION") or aws.get("AWS_DEFAULT_REGION") or session.region_name
    client = session.client(
        "bedrock-runtime",
        region_name=in_url[1] if in_url else region or DEFAULT_REGION,
        endpoint_url=setup.base_url,
        config=Config(
            connect_timeout=CONNECT_SECONDS,
            read_timeout=READ_SECONDS,
            retries={"total_max_attempts": 1},
            signature_version=UNSIGNED if setup.api_key else "v4",
        ),
    )

    def add_key(request: Any, **_: Any) -> None:
        request.headers["Authorization"] = f"Bearer {setup.api_key}"

    if setup.api_key:
        # boto3 itself reads such a key only from the process's environment.
        client.meta.events.register("before-send.bedrock-runtime.*", add_key)
    return client
