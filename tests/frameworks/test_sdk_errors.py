"""Which of the providers' SDKs' exceptions are worth another try."""


def test_the_sdks_passing_errors_are_retried(llmreg):
    llmreg.write(
        "app.py",
        """
        import httpx, openai
        from google.genai import errors
        request = httpx.Request("POST", "http://127.0.0.1/")
        left = {
            "connection": [openai.APIConnectionError(request=request)],
            "timeout": [openai.APITimeoutError(request)],
            "429": [errors.ClientError(429, {})],
            "503": [errors.ServerError(503, {})],
            "400": [errors.ClientError(400, {})],
        }
        # Each fails twice, since any errored sample is taken once more.
        left = {name: errors * 2 for name, errors in left.items()}
        def answer(case):
            if left[case["id"]]:
                raise left[case["id"]].pop()
            return "ok"
        """,
    )
    cases = [{"id": name, "input": name} for name in ("connection", "timeout", "429", "503", "400")]
    llmreg.suite({"python": "app.py:answer"}, cases, checks=[{"equals": "ok"}])
    llmreg("run", code=3)
    assert [case for case, status in llmreg.statuses.items() if status != "pass"] == ["400"]
