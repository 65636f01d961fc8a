from tests.platforms.contract.steps import recently

__all__ = ["recently"]
