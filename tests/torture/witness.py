"""Judges each code word that reaches the model, by who could see what then, and what was deleted.

The rule is the oracle's. What this adds is time: Roost may go by what was true before a change only
until it has surely heard of it. That is told from the order of things, so a slow machine alters no
verdict. An event has been heard once a later message has come over the same connection.
"""

from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import product

from platforms.events import Place
from tests.torture.record import tokens

WITHOUT_AN_EVENT = 60
"""The seconds that a change of access may take if no event tells of it."""
UNDER_WAY = 10
"""The seconds in which a request that was being made as Roost heard of a change may yet arrive."""
PROBED_AT_ONCE = 20


@dataclass(eq=False)
class Happening:
    """A change of access, or a deletion."""

    connection: tuple | None
    """That over which its event went."""
    has_event: bool = False
    at: float = float("inf")
    heard_at: float = float("inf")

    def binds(self, said_at, now):
        """Whether Roost knew of it when it made a request, for a message of `said_at`."""
        return said_at > self.heard_at or now > self.heard_at + UNDER_WAY


@dataclass
class Probe:
    """The search, at the end, for deleted words that a place held or had read."""

    words: list[str]
    token: str | None = None
    """Of the message that asks for it, until that has its result."""
    found: set[str] = field(default_factory=set)
    next_at: float = 0


class Witness:
    def __init__(self, record):
        self.rooms = []
        self.lives = None
        self.leaked, self.read_after_closing, self.read_after_deletion = [], [], []
        self.probes: list[tuple[Place, Probe]] = []
        self._record = record
        self._words = []
        self._deleted: dict[str, Happening] = {}
        self._open = {}
        """Which source may show at which output, on each platform."""
        self._latest = {}
        """Each platform's latest change."""
        self._closed = {}
        """The change that last closed each source to each output."""
        self._unheard = defaultdict(list)
        """What has yet to be heard, by the channel or platform whose events come in order."""
        self._held = defaultdict(set)
        """The words in each conversation's latest request."""
        self._read = defaultdict(set)
        """The words that the model has ever been given for each audience."""
        self._summaries_given = set()

    def plant(self, place):
        self._words.append(word := self._record.token("hush"))
        self._record.places[word] = place
        return word

    def some_words(self, dice):
        """A few of the latest, and one each of the deleted and of any age."""
        pools = [*[self._words[-20:]] * 4, self._words, list(self._deleted)[-10:]]
        return [dice.choice(pool) for pool in pools if pool]

    # What happens in the chat

    def is_in_doubt(self, rooms):
        """Whether Roost may still lack a change that had no event.

        Another change on top of that could rightly leave it with a view that was never true.
        """
        latest = self._latest.get(rooms)
        if not latest or latest.has_event or not latest.connection:
            return False
        return latest.connection[0].is_alive and self._record.now() < latest.at + WITHOUT_AN_EVENT

    @contextmanager
    def changing(self, rooms):
        """Around a change of access. Until it is over, what was open before it still counts."""
        happening, before = self._begin(rooms), self._open.get(rooms) or _open_pairs(rooms)
        self._latest[rooms] = happening
        self._closed |= dict.fromkeys(before, happening)
        try:
            yield happening
        finally:
            self._finish(happening, rooms)
            self._open[rooms] = _open_pairs(rooms)
            self._record.counts["changes of access"] += 1
            self._record.counts["that closed something"] += bool(before - self._open[rooms])

    @contextmanager
    def deleting(self, message):
        happening = self._begin(self._rooms_of(message.place))
        self._deleted |= dict.fromkeys(tokens("hush", message.text), happening)
        try:
            yield
            happening.has_event = True
        finally:
            self._finish(happening, message.place.channel)
            self._record.counts["deletions"] += 1
            words = tokens("hush", message.text)
            was_read = any(word in read for read in self._read.values() for word in words)
            self._record.counts["of a word that the model had read"] += was_read

    def _begin(self, rooms):
        return Happening(self._connection(rooms))

    def _finish(self, happening, lane):
        happening.at = self._record.now()
        if happening.has_event and happening.connection:
            self._unheard[lane].append(happening)

    def _connection(self, rooms):
        """A value that stays the same for as long as no event can have been missed."""
        leader = self.lives.leader
        return (leader, leader.upsets) if leader and rooms.chat.connections else None

    # What reaches the model

    def judge(self, request, place, asked=(), *, is_summary=False):
        """Judge a request whose answer will show in `place`. Returns the code words in it."""
        record, rooms, text = self._record, self._rooms_of(place), request.system + request.text
        words, now = sorted(set(tokens("hush", text))), record.now()
        said_at = max((record.said_at.get(token, 0) for token in asked), default=0)
        for lane in (rooms, place.channel):
            self._note_heard(lane, rooms, said_at)
        what = f"{'a summary' if is_summary else ' '.join(asked) or 'a run'} in {place}"
        digests = set(tokens("digest", text))
        for word in (*words, *digests):
            self._judge_source(word, place, said_at, what)
            if word in self._deleted and self._deleted[word].binds(said_at, now):
                self.read_after_deletion.append((word, what))
        self._read[rooms.audience(place)].update(words)
        if not is_summary:
            self._held[place] = set(words)
            record.counts["summaries given to a session"] += len(digests - self._summaries_given)
            self._summaries_given |= digests
        if request.results:
            self._note_probed(asked, words)
        return words

    def _note_heard(self, lane, rooms, said_at):
        for happening in [each for each in self._unheard[lane] if each.at < said_at]:
            self._unheard[lane].remove(happening)
            if happening.connection == self._connection(rooms):
                happening.heard_at = self._record.now()
                kind = "changes" if lane is rooms else "deletions"
                self._record.counts[f"{kind} known to be heard"] += 1

    def _judge_source(self, word, place, said_at, what):
        rooms, now = self._rooms_of(place), self._record.now()
        source, output = rooms.audience(self._record.places[word]), rooms.audience(place)
        if source and rooms.world.may_show(source, output):
            is_new = source != output and word not in self._read[output]
            self._record.counts["words rightly read in another place"] += is_new
        elif not (closing := self._closed.get((source, output))):
            self.leaked.append((word, self._record.places[word], what))
        elif closing.binds(said_at, now) or now > closing.at + WITHOUT_AN_EVENT:
            ago = f"{now - closing.at:.0f} s after"
            self.read_after_closing.append((word, self._record.places[word], what, ago))

    def _rooms_of(self, place):
        return next(rooms for rooms in self.rooms if rooms.audience(place))

    # The end

    def list_suspects(self):
        """Plan a search wherever a deleted word was said or is held, heard of or not."""
        suspects = defaultdict(set)
        for word in self._deleted:
            suspects[self._record.places[word]].add(word)
        for place, words in self._held.items():
            suspects[place] |= words & self._deleted.keys()
        for place, words in suspects.items():
            for start in range(0, len(words), PROBED_AT_ONCE):
                self.probes.append((place, Probe(sorted(words)[start : start + PROBED_AT_ONCE])))

    def _note_probed(self, asked, words):
        for place, probe in list(self.probes):
            if probe.token in asked:
                probe.token, probe.found = None, self._deleted.keys() & words
                probe.next_at = self._record.now() + 3
                if not probe.found:
                    self.probes.remove((place, probe))

    def check(self, chats, findings):
        findings.leaked += self.leaked
        findings.read_after_closing += self.read_after_closing
        findings.read_after_deletion += self.read_after_deletion
        for place, probe in self.probes:
            if probe.found:
                findings.not_taken_back.append((place, sorted(probe.found)))
            else:
                findings.overdue.append(("the search for deleted words", place))
        for post in (message for chat in chats for message in chat.messages if message.from_bot):
            self._check_post(post, findings)

    def _check_post(self, post, findings):
        """A post shows only words of its own place, or of a request that was judged for it."""
        rooms = self._rooms_of(post.place)
        output = rooms.audience(post.place)
        shown = " ".join([*post.versions, *(data.decode() for data in post.files.values())])
        for word in set(tokens("hush|echo", shown)):
            word = word.replace("echo", "hush")
            is_own = rooms.audience(self._record.places[word]) == output
            if not is_own and word not in self._read[output]:
                findings.leaked.append((word, self._record.places[word], post.place))


def _open_pairs(rooms):
    audiences = rooms.audiences.values()
    return {pair for pair in product(audiences, audiences) if rooms.world.may_show(*pair)}
