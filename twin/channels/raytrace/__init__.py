"""The ray-traced channel. Only `channel` and `runtime` can be imported before `runtime.start()`."""
