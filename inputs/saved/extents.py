"""Where a JSON value starts and ends, found from its brackets and quotes alone, even if it is broken."""

import re

from trackrecord.inputs.cursor import Cursor

MAX_NESTING = 200
"""The parser's own limit."""
TOO_DEEP = f"JSON nested over {MAX_NESTING} deep"
_GIVE_UP_DEPTH = 150_000
_LONGEST_WORD = 1_000
_LOOK_BACK = 1_000

STRING = rb'"(?:[^"\\\n]++|\\.)*+"'
_IN_STRING = re.compile(rb'(?:[^"\\\n]++|\\.)*+')
_TO_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|' + STRING + rb")*+")
_WORD = re.compile(rb".?[^\n,\]}]*+")
_GAP = re.compile(rb"(?:[\s,:\x1e\x1a]++|\xef\xbb\xbf)*+")
# No valid value holds this: a string has no line break, and two items have a comma between them.
_NEXT_DOCUMENT = re.compile(rb"\}[ \n]{0,8}\n(?=[{\[])")
_COMMENT_STARTS = (b"//", b"```", b"#")
_UNDECIDED = (b"", b"/", b"`", b"``", b"\xef", b"\xef\xbb")
_QUOTE, _BACKSLASH, _COLON, _OBJECT, _ARRAY = b'"\\:{['


def _end(pattern: re.Pattern[bytes], data: bytearray, at: int) -> int:
    found = pattern.match(data, at)
    return found.end() if found else at


def next_mark(cursor: Cursor) -> bytes:
    """Moves past space, commas, comments and code fences, and returns the next byte; empty at the end."""
    while True:
        cursor.advance(_end(_GAP, cursor.data, cursor.at) - cursor.at)
        start = cursor.peek(3)
        if start.startswith(_COMMENT_STARTS):
            cursor.skip_line()
        elif start not in _UNDECIDED or not cursor.more():
            return cursor.peek(1)


def length_of_value(cursor: Cursor, limit: int) -> int | None:
    """The length of the JSON value at the cursor, or None if over the limit. The cursor does not move."""
    length = _scan(cursor, limit)
    return length if length <= limit else None


def skip_value(cursor: Cursor) -> None:
    """Moves past a JSON value of any length, without buffering it whole."""
    cursor.advance(_scan(cursor, None))


def skip_if_over(cursor: Cursor, limit: int) -> bool:
    """Moves past a document if no other begins within the limit. Far quicker than following its brackets."""
    while cursor.held() <= limit and cursor.more():
        pass
    found = _NEXT_DOCUMENT.search(cursor.data, cursor.at)
    if (found.start() + 1 - cursor.at if found else cursor.held()) <= limit:
        return False
    while found is None:
        cursor.advance(max(0, cursor.held() - _LOOK_BACK))
        if not cursor.more():
            break
        found = _NEXT_DOCUMENT.search(cursor.data, cursor.at)
    cursor.advance(found.end() - cursor.at if found else cursor.held())
    return True


def _starts_another(data: bytearray, base: int, at: int) -> bool:
    """Whether this brace starts a line and follows no key, which means that the object before is cut off."""
    before = data[max(base, at - _LOOK_BACK) : at]
    text = before.rstrip()
    return bool(text) and text[-1] != _COLON and b"\n" in before[len(text) :]


def _scan(cursor: Cursor, limit: int | None) -> int:
    if cursor.peek(1) not in (b"{", b"[", b'"'):
        while (end := _end(_WORD, cursor.data, cursor.at)) == len(cursor.data):
            if cursor.held() > _LONGEST_WORD or not cursor.more():
                break
        return end - cursor.at
    opened = bytearray()
    quoted = cursor.peek(1) == b'"'
    offset = int(quoted)
    while True:
        data, base = cursor.data, cursor.at
        at, end = base + offset, len(data)
        while (at := _end(_IN_STRING if quoted else _TO_BRACKET, data, at)) < end:
            mark = data[at]
            if quoted:
                if mark == _BACKSLASH and at + 1 == end:
                    break
                quoted = False
            elif mark == _QUOTE:
                quoted = True
            elif mark in (_OBJECT, _ARRAY):
                unnamed = mark == _OBJECT and opened and opened[-1] == _OBJECT and data[at - 1] != _COLON
                if unnamed and _starts_another(data, base, at):
                    return at - base
                opened.append(mark)
                if len(opened) > _GIVE_UP_DEPTH:
                    cursor.stop(ValueError(TOO_DEEP))
                    return cursor.held()
            else:
                opened.pop()
            at += 1
            if not opened and not quoted:
                return at - base
        offset = at - base
        if limit is None:
            cursor.advance(offset)
            offset = 0
        elif offset > limit:
            return offset
        if not cursor.more():
            return cursor.held()
