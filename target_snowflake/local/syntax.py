"""Reading Snowflake's SQL into sqlglot's trees, and putting finished DuckDB text into them."""

import itertools

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from target_snowflake.local.faults import Code, fault, unsupported
from target_snowflake.local.reader import Name
from target_snowflake.local.scope import TYPE
from target_snowflake.sql_types import SqlType

_SNOWFLAKE = sqlglot.Dialect.get_or_raise("snowflake")
# sqlglot changes or drops the second argument of these. It leaves a function alone if it does not know the name.
_KEPT_AS_WRITTEN = {"TO_CHAR", "TO_VARCHAR", "TRY_PARSE_JSON"}
_DISGUISE = "#"


def parse(sql: str) -> exp.Expr:
    try:
        trees = [tree for tree in _SNOWFLAKE.parser().parse(_tokens(sql), sql) if tree]
    except ParseError as error:
        place = "".join(f" line {detail['line']} at position {detail['col']}" for detail in error.errors[:1])
        raise fault(Code.SYNTAX, f"syntax error{place}") from None
    except SqlglotError:
        raise fault(Code.SYNTAX, "syntax error: a quote or a comment is not closed") from None
    if len(trees) != 1:
        raise fault(Code.SYNTAX, f"Actual statement count {len(trees)} did not match the desired statement count 1.")
    for identifier in trees[0].find_all(exp.Identifier):
        if not identifier.quoted:
            identifier.args.update(this=identifier.name.upper(), quoted=True)
    return trees[0]


def name_of(table: exp.Expr) -> Name:
    if not isinstance(table, exp.Table) or not isinstance(table.this, exp.Identifier):
        raise unsupported("a stage in this place, or this table function")
    return tuple(part.name for part in table.parts)


def finished(sql: str, sql_type: SqlType | None = None) -> exp.Expr:
    node = exp.Var(this=sql)
    node.meta[TYPE] = sql_type
    return node


def is_assignment(node: exp.Expr) -> bool:
    """Whether a node is an item of a SET clause, which sqlglot parses as a comparison."""
    return isinstance(node.parent, exp.Update) and node.arg_key == "expressions"


def function_name(node: exp.Func) -> str:
    return node.name.upper().removesuffix(_DISGUISE) if isinstance(node, exp.Anonymous) else node.sql_name()


def _tokens(sql: str) -> list[Token]:
    tokens = _SNOWFLAKE.tokenize(sql)
    for name, following in itertools.pairwise(tokens):
        is_call = following.token_type is TokenType.L_PAREN and name.token_type is TokenType.VAR
        if is_call and name.text.upper() in _KEPT_AS_WRITTEN:
            name.text += _DISGUISE
    return tokens
