"""One call to a model or an application: cache, limits, retries and cost."""
