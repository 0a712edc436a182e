"""Reading the documents that an application says it retrieved."""

from typing import Any

from llmreg.core.text import as_text, excerpt
from llmreg.core.transcript import Document
from llmreg.providers.endpoint import CallFailed


def read_documents(items: Any) -> list[Document]:
    if not isinstance(items, list):
        raise _not_documents(items)
    return [_read_document(item) for item in items]


def _read_document(item: Any) -> Document:
    match item:
        case [dict() as document, int() | float()]:  # a vector store's (document, score)
            return _read_document(document)
        case {"type": "constructor", "kwargs": {"page_content": _} as document}:
            return _read_document(document)
        case {"page_content": text}:
            metadata = item["metadata"] if isinstance(item.get("metadata"), dict) else {}
            # A vector store makes up an `id` for a document that has none, so the user's own comes first.
            names = (metadata.get("id"), item.get("id"), metadata.get("source"))
            if name := next(filter(None, map(as_text, names)), None):
                return Document(name, as_text(text))
            raise CallFailed("a retrieved Document needs an 'id', or an 'id' or 'source' in its metadata", "final")
        case {"id": name}:
            return Document(as_text(name), as_text(item.get("text")))
        case str() | int() | float():
            return Document(as_text(item))
    raise _not_documents(item)


def _not_documents(found: Any) -> CallFailed:
    expected = "a list of ids, or of mappings with 'id' and 'text', or of LangChain Documents"
    return CallFailed(f"'retrieved' must be {expected}, but has {excerpt(as_text(found))}", "final")
