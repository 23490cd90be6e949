"""What the operator would do to a host, found by running its own decisions on a copy. Nothing is written."""

from metalshard.worker.forecast.rehearsal import Effect, Forecast, Premises, forecast

__all__ = ["Effect", "Forecast", "Premises", "forecast"]
