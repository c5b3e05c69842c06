"""The messages and services of the API. ./dev stubs generates this folder."""
