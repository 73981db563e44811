"""What a JSON Schema allows, with `$ref`, `anyOf`, `oneOf` and `allOf` resolved."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any
from urllib.parse import unquote

JSON_TYPES = frozenset({"null", "boolean", "integer", "number", "string", "object", "array"})
NUMBERS = frozenset({"integer", "number"})
DECIMAL_FORMATS = frozenset({"singer.decimal", "x-singer.decimal", "singer-decimal"})

_BOUNDS = (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum"))
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]{1,4})?")
_PRECISION_AND_SCALE = re.compile(r"\(\s*([0-9]{1,4})\s*,\s*([0-9]{1,4})\s*\)")


@dataclass(frozen=True, eq=False)
class ResolvedSchema:
    """Properties and items stay unresolved until they are asked for, which lets a schema refer to itself."""

    types: frozenset[str] | None = None
    """None where the schema names no type."""
    formats: frozenset[str] = frozenset()
    properties: Mapping[str, Any] = field(default_factory=dict)
    items: Any = None
    scale: int | None = None
    """The decimals of a number that is declared to be exact."""
    whole_digits: int | None = None
    """The digits before the point, in the largest bound or in a precision."""
    is_bounded: bool = False
    """Whether `whole_digits` holds on both sides of zero."""
    precision: int | None = None
    """The digits in all of a `singer.decimal`."""
    max_length: int | None = None
    is_open: bool = False
    """Whether it expressly allows properties that it does not name."""
    allows_any_text: bool = True
    """Whether it allows a string that has no format."""
    references: frozenset[str] = frozenset()
    """The `$ref`s that led here. Meeting one again further down is recursion."""

    @property
    def value_types(self) -> frozenset[str]:
        return (self.types or frozenset()) - {"null"}


class Resolver:
    """Resolves the parts of one schema. A reference to anything outside it allows any value: nothing is fetched."""

    def __init__(self, root: Any) -> None:
        self._root = root
        self._targets: dict[str, ResolvedSchema] = {}
        # Parts that many others share are resolved once, or the work could double with each level.
        self._resolved: dict[int, tuple[Any, ResolvedSchema]] = {}

    @property
    def root(self) -> ResolvedSchema:
        return self.resolve(self._root)

    def resolve(self, schema: Any) -> ResolvedSchema:
        if not isinstance(schema, dict):
            return ResolvedSchema(types=frozenset(), allows_any_text=False) if schema is False else ResolvedSchema()
        if id(schema) not in self._resolved:
            self._resolved[id(schema)] = schema, self._combine(schema)
        return self._resolved[id(schema)][1]

    def _combine(self, schema: dict[str, Any]) -> ResolvedSchema:
        parts = [_own_keywords(schema), *map(self.resolve, _list(schema.get("allOf")))]
        if isinstance(reference := schema.get("$ref"), str):
            parts.append(self._follow(reference))
        for keyword in ("anyOf", "oneOf"):
            if branches := _list(schema.get(keyword)):
                parts.append(_any_of([self.resolve(branch) for branch in branches]))
        return _all_of(parts)

    def _follow(self, reference: str) -> ResolvedSchema:
        if reference not in self._targets:
            via = self._targets[reference] = ResolvedSchema(references=frozenset({reference}))
            self._targets[reference] = _all_of([via, self.resolve(self._look_up(reference))])
        return self._targets[reference]

    def _look_up(self, reference: str) -> Any:
        address, _, pointer = reference.partition("#")
        if address and address != self._root.get("$id"):
            return None
        target = self._root
        for step in unquote(pointer).split("/")[1:]:
            if isinstance(target, list):
                target = {str(index): item for index, item in enumerate(target)}
            target = target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
        return target if pointer[:1] in ("", "/") else None


def without_draft_4_bounds(schema: dict[str, Any]) -> dict[str, Any]:
    """In draft 4, `exclusiveMinimum` is a flag on `minimum`. Restate it as later drafts do, as the bound itself."""
    for inclusive, exclusive in _BOUNDS:
        if isinstance(schema.get(exclusive), bool):
            schema = dict(schema)
            if schema.pop(exclusive) and inclusive in schema:
                schema[exclusive] = schema.pop(inclusive)
    return schema


def _own_keywords(schema: dict[str, Any]) -> ResolvedSchema:
    properties = schema["properties"] if isinstance(schema.get("properties"), dict) else {}
    items = schema.get("items")
    named = {name.lower() for name in _list(schema.get("type")) if isinstance(name, str)}
    if None in _list(schema.get("type")):
        named.add("null")
    if not named:
        named = {"object", "null"} if properties else {"array", "null"} if items else set()
    formats = frozenset(name for name in [schema.get("format")] if isinstance(name, str))
    precision, scale = _declared_decimal(schema) if formats & DECIMAL_FORMATS else (None, None)
    if precision is None or scale is None:
        precision, scale = None, _scale_of(schema.get("multipleOf"))
        digits = [_bound_digits(without_draft_4_bounds(schema), *keywords) for keywords in _BOUNDS]
    else:
        digits = [precision - scale]
    return ResolvedSchema(
        types=frozenset(named) if named and named <= JSON_TYPES else None,
        formats=formats,
        properties=properties,
        items={"anyOf": items} if isinstance(items, list) else items,
        scale=scale,
        whole_digits=max((each for each in digits if each is not None), default=None),
        is_bounded=None not in digits,
        precision=precision,
        max_length=_count(schema.get("maxLength")),
        is_open=_is_open(schema),
        allows_any_text=not formats and (not named or "string" in named),
    )


def _is_open(schema: dict[str, Any]) -> bool:
    additional = schema.get("additionalProperties")
    return additional is True or isinstance(additional, dict) or bool(schema.get("patternProperties"))


def _declared_decimal(schema: dict[str, Any]) -> tuple[int | None, int | None]:
    """Taps put the precision and scale beside the format, in an object of their own, or in text like `(10,2)`."""
    for holder in (schema.get("decimal"), schema, schema.get("additionalProperties")):
        if not isinstance(holder, dict):
            continue
        if "precision" in holder:
            return _count(holder["precision"]), _count(holder.get("scale"))
        if found := _PRECISION_AND_SCALE.fullmatch(str(holder.get("scale_precision"))):
            return int(found[1]), int(found[2])
    return None, None


def _scale_of(multiple_of: Any) -> int | None:
    step = _number(multiple_of)
    if step is None or step <= 0:
        return None
    # A tap that held the step in a float may print 0.01 as 0.01000000000000000020816681711721685.
    _, digits, exponent = Decimal(f"{step:.14e}").as_tuple()
    trailing_zeros = len(digits) - len(bytes(digits).rstrip(b"\0"))
    return max(0, -int(exponent) - trailing_zeros)


def _bound_digits(schema: dict[str, Any], inclusive: str, exclusive: str) -> int | None:
    is_exclusive = _number(schema.get(exclusive)) is not None
    bound = _number(schema.get(exclusive if is_exclusive else inclusive))
    if not bound:
        return None if bound is None else 0
    is_power_of_ten = bytes(bound.as_tuple().digits).rstrip(b"\0") == b"\1"
    return max(0, bound.adjusted() + (0 if is_exclusive and is_power_of_ten else 1))


def _any_of(branches: Sequence[ResolvedSchema]) -> ResolvedSchema:
    named = [branch.types for branch in branches if branch.types is not None]
    # A branch that names no type allows at least text.
    types = frozenset().union(*named, ["string"] if len(named) < len(branches) else [])
    numeric = [each for each in branches if each.types is None or each.scale is not None or each.types & NUMBERS]
    return ResolvedSchema(
        types=types if named else None,
        scale=_widest(branch.scale for branch in numeric if branch.value_types != {"integer"}),
        whole_digits=_widest(branch.whole_digits for branch in numeric),
        is_bounded=all(branch.is_bounded for branch in numeric),
        precision=numeric[0].precision if len(numeric) == 1 else None,
        max_length=_widest(branch.max_length for branch in branches if branch.value_types or not branch.types),
        allows_any_text=any(branch.allows_any_text for branch in branches),
        **_gathered(branches, "anyOf"),
    )


def _all_of(parts: Sequence[ResolvedSchema]) -> ResolvedSchema:
    if len(parts) == 1:
        return parts[0]
    named = [part.types for part in parts if part.types is not None]
    # Every integer is a number. Parts that contradict each other are a tap's mistake, so allow what any allows.
    common = JSON_TYPES.intersection(*(types | {"integer"} if "number" in types else types for types in named))
    types = common & frozenset().union(*named) if common - {"null"} else frozenset().union(*named)
    bounded = [part for part in parts if part.is_bounded]
    return ResolvedSchema(
        types=types if named else None,
        scale=_narrowest(part.scale for part in parts),
        whole_digits=_narrowest(part.whole_digits for part in bounded or parts),
        is_bounded=bool(bounded),
        precision=_narrowest(part.precision for part in parts),
        max_length=_narrowest(part.max_length for part in parts),
        allows_any_text=all(part.allows_any_text for part in parts),
        **_gathered(parts, "allOf"),
    )


def _gathered(parts: Sequence[ResolvedSchema], keyword: str) -> dict[str, Any]:
    """What unions and intersections have in common: they keep every format, property and item of their parts."""

    def joined(schemas: Iterable[Any]) -> Any:
        distinct = list({id(schema): schema for schema in schemas if schema is not None}.values())
        return {keyword: distinct} if len(distinct) > 1 else next(iter(distinct), None)

    by_name: dict[str, list[Any]] = {}
    for part in parts:
        for name, schema in part.properties.items():
            by_name.setdefault(name, []).append(schema)
    return {
        "formats": frozenset().union(*(part.formats for part in parts)),
        "properties": {name: joined(schemas) for name, schemas in by_name.items()},
        "is_open": any(part.is_open for part in parts),
        "items": joined(part.items for part in parts),
        "references": frozenset().union(*(part.references for part in parts)),
    }


def _widest(limits: Iterable[int | None]) -> int | None:
    found = list(limits)
    return None if None in found else max((limit for limit in found if limit is not None), default=None)


def _narrowest(limits: Iterable[int | None]) -> int | None:
    return min((limit for limit in limits if limit is not None), default=None)


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _number(value: Any) -> Decimal | None:
    is_spelled = isinstance(value, str) and _PLAIN_NUMBER.fullmatch(value)
    return Decimal(value) if is_spelled or type(value) in (int, Decimal) else None


def _count(value: Any) -> int | None:
    if isinstance(value, str) and re.fullmatch("[0-9]{1,9}", value):
        return int(value)
    return value if type(value) is int and value >= 0 else None
