"""The ways in which the promise can be broken."""

from dataclasses import dataclass, field, fields


@dataclass
class Findings:
    doubled: list = field(default_factory=list)
    doubled_notices: list = field(default_factory=list)
    stray_partials: list = field(default_factory=list)
    misplaced: list = field(default_factory=list)
    replayed: list = field(default_factory=list)
    cut_short: list = field(default_factory=list)
    crowded: list = field(default_factory=list)
    wrongly_quiet: list = field(default_factory=list)
    not_quiet: list = field(default_factory=list)
    wrong_pings: list = field(default_factory=list)
    leaked: list = field(default_factory=list)
    read_after_closing: list = field(default_factory=list)
    read_after_deletion: list = field(default_factory=list)
    unasked: list = field(default_factory=list)
    malformed: list = field(default_factory=list)
    # These may yet be put right by a bot that is still catching up.
    lost: list = field(default_factory=list)
    left_behind: list = field(default_factory=list)
    mirrors_behind: list = field(default_factory=list)
    not_imported: list = field(default_factory=list)
    # And these, once time has passed.
    overdue: list = field(default_factory=list)
    not_taken_back: list = field(default_factory=list)

    @property
    def outstanding(self):
        """How many things a running bot should put right with no more time on its clock."""
        kinds = self.lost, self.left_behind, self.mirrors_behind, self.not_imported
        return sum(map(len, kinds))

    @property
    def unfinished(self):
        """Likewise, once the time has come for everything."""
        return self.outstanding + len(self.overdue) + len(self.not_taken_back)

    def all(self):
        return {f.name: found for f in fields(self) if (found := getattr(self, f.name))}
