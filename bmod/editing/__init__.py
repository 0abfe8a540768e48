"""The language server. Only `server` knows the protocol, and needs the extra `lsp`."""
