"""The process around a computation: workers, threads, the libraries' logging and versions."""
