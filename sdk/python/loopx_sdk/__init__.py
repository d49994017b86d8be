"""Write loopx packs in Python.

A pack is a deterministic function in a WebAssembly sandbox. It can read a little and
propose; only the host acts. Make a `Pack`, declare its rows, actions and commands on
it, and end `app.py` with `WitWorld = pack.export()`. The manifest derives from
dataclasses and type annotations.

`loopx_sdk.records` has what the host tells a pack, and `loopx_sdk.cards` the blocks of
a card.
"""

from .action import Action, GrantRequest, Proposal
from .cards import Card
from .context import Context
from .failure import Failure
from .file import File
from .pack import Pack
from .records import Todo
from .replies import (
    Candidate,
    Lane,
    Reply,
    Resume,
    Signals,
    Submission,
    TurnReply,
    View,
)
from .rows import Rows
from .schema import MaxLength, Ref, Switch, Token
from .wire import redact

__all__ = [
    "Action",
    "Candidate",
    "Card",
    "Context",
    "Failure",
    "File",
    "GrantRequest",
    "Lane",
    "MaxLength",
    "Pack",
    "Proposal",
    "Ref",
    "Reply",
    "Resume",
    "Rows",
    "Signals",
    "Submission",
    "Switch",
    "Todo",
    "Token",
    "TurnReply",
    "View",
    "redact",
]
