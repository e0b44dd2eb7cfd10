"""The fields of requests, declared once for HTTP, the command line, the client and the docs."""
