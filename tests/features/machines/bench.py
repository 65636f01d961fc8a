"""The runtime contract's bench for a connected machine: Codex, behind a real `roost connect`."""

import contextlib

from tests.fakes.model import FakeModel
from tests.features.machines.rig import Laptop, serving
from tests.runtimes.bench import Bench
from tests.runtimes.binaries import KEY_VARIABLE


class MachineBench(Bench):
    def __init__(self, model, bot, laptop):
        super().__init__("codex", model, laptop.folder)
        self.bot, self.laptop = bot, laptop
        laptop.agent = self.binary.agent_config(model)
        laptop.env[KEY_VARIABLE] = model.key

    @contextlib.asynccontextmanager
    async def build(self):
        """Restarts `roost connect`, and leaves it running."""
        before = self.bot.runtimes.links.get("laptop")
        await self.laptop.stop()
        await self.laptop.connect(self.bot.url, "token-of-laptop", "--runtime", self.name)
        await self.bot.online(other_than=before)
        yield self.bot.runtime(self.name)

    async def workspace(self):
        return self.laptop.project


@contextlib.asynccontextmanager
async def machine_bench(folder, empty_data):
    laptop = Laptop(folder / "laptop", home=folder)
    async with FakeModel() as model, serving(folder, empty_data) as bot:
        bench = MachineBench(model, bot, laptop)
        bench.binary.require()
        try:
            async with bench.build() as bench.runtime:
                yield bench
        finally:
            await laptop.stop()
