"""The Language Server Protocol, over standard input and output."""

import asyncio
import re
from pathlib import Path

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

import bmod
from bmod.analysis import Analysed
from bmod.extensions import extend_language
from bmod.grammar.errors import BmodError
from bmod.grammar.formatting import formatted
from bmod.grammar.nesting import room_to_recurse
from bmod.grammar.source import Source, Span

from . import answers
from .document import Document

_PAUSE = 0.15  # Seconds without a keystroke, after which a text is checked.

# pygls ends a line at a form feed and the like, and would apply a partial change in the wrong place.
server = LanguageServer("bmod", bmod.__version__, types.TextDocumentSyncKind.Full)
_documents: dict[str, Document] = {}


def serve() -> None:
    extend_language()
    with room_to_recurse():
        server.start_io()


def _read(uri: str) -> Document:
    text = re.sub("\r\n?", "\n", server.workspace.get_text_document(uri).source)
    text = re.sub("^\ufeff", " ", text)
    _documents[uri] = Document(Source(to_fs_path(uri) or "untitled", text))
    return _documents[uri]


def _current(uri: str) -> Document:
    return _documents.get(uri) or _read(uri)


def _place(params: types.TextDocumentPositionParams) -> tuple[Document, int]:
    document = _current(params.text_document.uri)
    lines, position = document.source.text.split("\n"), params.position
    start = sum(len(line) + 1 for line in lines[: position.line])
    within = [line + "\n" for line in lines[position.line : position.line + 1]]
    codec = server.workspace.position_codec
    column = codec.position_from_client_units(within, types.Position(0, position.character)).character
    return document, min(start + min(column, len("".join(within)[:-1])), len(document.source.text))


def _range(span: Span) -> types.Range:
    def position(offset: int) -> types.Position:
        before = span.source.text[:offset]
        units = server.workspace.position_codec.client_num_units(before.rpartition("\n")[2])
        return types.Position(before.count("\n"), units)

    return types.Range(position(span.start), position(span.end))


def _location(span: Span, document: Document, uri: str) -> types.Location:
    if span.source.name == document.source.name:  # Its own text may have had a line left out.
        return types.Location(uri, _range(Span(document.source, span.start, span.end)))
    return types.Location(Path(span.source.name).resolve().as_uri(), _range(span))


def _diagnostic(fault: BmodError, is_error: bool, document: Document, uri: str) -> types.Diagnostic:
    """A fault in an included file is shown at its `#include`, and one in the data at the top."""
    span, source, related = fault.span or Span(document.source, 0, 0), document.source, None
    message = "\n".join(filter(None, [fault.message, fault.hint and f"hint: {fault.hint}"]))
    if span.source.name != source.name:
        related = [types.DiagnosticRelatedInformation(_location(span, document, uri), fault.message)]
        message, name = f"{span}: {message}", re.escape(Path(span.source.name).name)
        directive = re.search(f"#include.*{name}.*", source.text) or re.search("#include.*", source.text)
        span = Span(source, *(directive.span() if directive else (0, 0)))
    severity = types.DiagnosticSeverity.Error if is_error else types.DiagnosticSeverity.Warning
    return types.Diagnostic(_range(span), message, severity, source="bmod", related_information=related)


def _publish(uri: str, document: Document) -> None:
    found = document.analysis
    faults = found.program.warnings if isinstance(found, Analysed) else [found] if found else []
    diagnostics = [_diagnostic(fault, fault is found, document, uri) for fault in faults]
    version = server.workspace.get_text_document(uri).version
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, diagnostics, version))


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def _opened(params: types.DidOpenTextDocumentParams) -> None:
    _publish(params.text_document.uri, _read(params.text_document.uri))


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def _changed(params: types.DidChangeTextDocumentParams) -> None:
    document = _read(uri := params.text_document.uri)

    def publish_if_current() -> None:
        if _documents.get(uri) is document:
            _publish(uri, document)

    asyncio.get_running_loop().call_later(_PAUSE, publish_if_current)


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def _saved(_: types.DidSaveTextDocumentParams) -> None:
    for uri in [*_documents]:  # Any of them may include the file.
        _publish(uri, _read(uri))


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def _closed(params: types.DidCloseTextDocumentParams) -> None:
    _documents.pop(params.text_document.uri, None)
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(params.text_document.uri, []))


@server.feature(types.TEXT_DOCUMENT_HOVER)
def _hover(params: types.TextDocumentPositionParams) -> types.Hover | None:
    if not (found := answers.hover(*_place(params))):
        return None
    return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, found[1]), _range(found[0]))


@server.feature(types.TEXT_DOCUMENT_SIGNATURE_HELP, types.SignatureHelpOptions(["(", ",", "|"]))
def _signature_help(params: types.TextDocumentPositionParams) -> types.SignatureHelp | None:
    document, offset = _place(params)
    if not (call := document.open_call(offset)) or not (found := answers.signatures(document, call[0])):
        return None
    shown = []
    for signature in found:
        label, parameters = str(signature), []
        start = label.index("(") + 1
        for parameter in signature.parameters:
            parameters.append(types.ParameterInformation((start, start + len(parameter))))
            start += len(parameter) + len(", ")
        shown.append(types.SignatureInformation(label, parameters=parameters))
    active = next((k for k, each in enumerate(found) if len(each.parameters) > call[1]), 0)
    return types.SignatureHelp(shown, active, call[1])


@server.feature(types.TEXT_DOCUMENT_COMPLETION)
def _completion(params: types.TextDocumentPositionParams) -> list[types.CompletionItem]:
    return [
        types.CompletionItem(word, kind=types.CompletionItemKind[kind], detail=detail or None)
        for word, kind, detail in answers.completions(*_place(params))
    ]


@server.feature(types.TEXT_DOCUMENT_DEFINITION)
def _definition(params: types.TextDocumentPositionParams) -> list[types.Location]:
    document, offset = _place(params)
    found = answers.definitions(document, document.word_at(offset))
    return [_location(each.name.span, document, params.text_document.uri) for each in found]


@server.feature(types.TEXT_DOCUMENT_FORMATTING)
def _formatting(params: types.DocumentFormattingParams) -> list[types.TextEdit] | None:
    source = _current(params.text_document.uri).source
    try:
        text = formatted(source)
    except BmodError:  # A diagnostic says why.
        return None
    if text == source.text:
        return []
    if "\r\n" in server.workspace.get_text_document(params.text_document.uri).source:
        text = text.replace("\n", "\r\n")
    return [types.TextEdit(_range(Span(source, 0, len(source.text))), text)]
