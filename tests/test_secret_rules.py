"""What is taken for a key, and what is not."""

import base64
import json
import random
import string
from urllib.parse import quote_plus

import pytest

from llmreg.core.facts import public_facts
from llmreg.core.secrets import REDACTED, Redactor, header_secrets, redact, url_secrets, variable_secrets
from llmreg.core.text import excerpt, to_json

KEY = "q7Xf2LmZ9vRt4Kd8Wb3N"
UUID = "0b9f6c1e-52d4-4a7b-9c3e-7f1a2d8e6b40"


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        *(
            (name, KEY, KEY)
            for name in ("OPENAI_API_KEY_PROD", "GITHUB_PAT", "STRIPE_KEY", "SECRET_KEY_BASE", "DB_PWD")
        ),
        *((name, KEY, KEY) for name in ("apiKey", "OPENAI_APIKEY", "npm_config__authToken", "AZURE_KEY_EAST", "KEY2")),
        ("PGPASSWORD", "hunter2hunter", "hunter2hunter"),
        ("DB_PASS_STAGING", "hunter2hunter", "hunter2hunter"),
        ("VAULT_PASSPHRASE", "correct horse battery staple", "correct horse battery staple"),
        ("PINECONE_KEY", UUID, UUID),
        ("MY_KEY", "abc123-def456", "abc123-def456"),
        ("MY_KEY", "test-key-12345", "test-key-12345"),
        ("DEPLOY_KEY", f"-----BEGIN RSA PRIVATE KEY-----\n{KEY}\n-----END RSA PRIVATE KEY-----", KEY),
        ("API_KEYS", f"{KEY},{KEY[::-1]}", KEY[::-1]),
        ("COSMOS_PRIMARY_KEY", KEY * 4, KEY * 4),
        ("ANYTHING", f"sk-proj-{KEY}", f"sk-proj-{KEY}"),
        ("AWS_ACCESS_KEY_ID", "AKIA4Q7XF2LMZ9VRT4KD", "AKIA4Q7XF2LMZ9VRT4KD"),
        ("DATABASE_URL", "postgres://u:p%40ss-w0rd@db/x", "p@ss-w0rd"),
        ("DATABASE_URL", "postgres://shop:sunshine@db/x", "shop:sunshine@db"),
        ("REDIS_URL", f"redis://:{KEY}@cache:6379", KEY),
        ("SENTRY_DSN", f"https://{KEY}@sentry.example/4", KEY),
        ("FEED", f"https://example.com/feed?page=2&access_token={KEY}", KEY),
        ("JDBC", f"jdbc:postgresql://db/x?user=u&password={KEY}", KEY),
        ("ALERTS", f"https://hooks.slack.example/services/T01/B02/{KEY}", KEY),
        ("STORAGE", f"AccountName=shop;AccountKey={KEY}==;Suffix=example", f"{KEY}=="),
        ("OTEL_EXPORTER_OTLP_HEADERS", f"Authorization=Bearer {KEY},team=shop", KEY),
        ("SERVICE_ACCOUNT", json.dumps({"type": "account", "private_key": f"BEGIN\n{KEY}\nEND"}), KEY),
    ],
)
def test_a_variable_that_holds_a_key(name, value, secret):
    assert secret in variable_secrets([(name, value)])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("PARTITION_KEY", value) for value in ("2024-01-01", "customer_id", UUID, "tenant#4711#orders")),
        *(("REPORT_KEY", value) for value in ("2024-01-01T10:00:00Z", "orders-2024-eu", "quarterlyReport2024")),
        ("S3_KEY", f"uploads/{UUID}"),
        ("SORT_KEY", "created_at_descending_order"),
        ("JIRA_ISSUE_KEY", "SHOP-12345"),
        ("TRANSLATION_KEY", "checkout.button.confirm_order"),
        ("POSTGRES_PASSWORD", "postgres"),
        ("DB_PASSWORD", "12345678"),
        *(("OPENAI_API_KEY", value) for value in ("not-needed", "lm-studio", "your-api-key-here", "anything")),
        ("MAX_TOKENS", "10000000"),
        ("TOKEN_BUDGET", "10000000"),
        ("EOS_TOKEN", "<|endoftext|>"),
        ("TOKENIZER", "bert-base-uncased"),
        ("TOKEN_URL", "https://example.com/oauth/token"),
        ("API_KEY_HEADER", "X-Api-Key"),
        ("KEY_VAULT_NAME", "shop-vault-2024"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/home/me/account.json"),
        ("GIT_AUTHOR_EMAIL", "me@example.com"),
        ("GITHUB_SHA", "3f786850e387550fdab836ed7e6dc881de23001b"),
        ("PWD", "/srv/shop"),
        ("HELP_URL", f"https://docs.example.com/d/{KEY}/edit?country_code=DE&keyword=shipping"),
        ("DATABASE_URL", "postgres://postgres:postgres@localhost/shop"),
    ],
)
def test_a_variable_that_holds_none(name, value):
    assert variable_secrets([(name, value)]) == []


@pytest.mark.parametrize(
    ("headers", "secrets"),
    [
        ({"Authorization": f"Bearer {KEY}"}, {KEY}),
        ({"Ocp-Apim-Subscription-Key": KEY}, {KEY}),
        ({"X-Upstream": f"Bearer {KEY}"}, {KEY}),
        ({"Cookie": f"theme=midnight-blue; sid={KEY}"}, {KEY}),
        ({"X-Author": "shipping team", "X-Keywords": "returns-policy", "Idempotency-Key": UUID}, set()),
        ({"X-Auth-User": "ann@example.com", "X-Request-Id": KEY}, set()),
    ],
)
def test_headers(headers, secrets):
    assert set(header_secrets(headers)) == secrets


@pytest.fixture
def forgetful(monkeypatch):
    """What the process's redactor learns in this test is forgotten after it."""
    for name, value in vars(Redactor()).items():
        monkeypatch.setattr(redact, name, value)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("URL", "https://example.com/webhook/@/chat"),
        ("URL", "${BASE}/agents/@"),
        ("endpoint", "https://example.com/@/v1"),
        ("request body", {"auth": {"password": "@"}, "q": "{{ input }}"}),
        ("request body", {"config": [{"openAIApiKey": "@"}], "db": "mysql://u:@@db/x".replace("@@", "@%")}),
        ("parameters", {"extra_body": {"api_key": "@"}, "temperature": 0}),
        ("command", ["bot", "--api-key", "@"]),
        ("command", ["bot", "--token=@"]),
        ("command", ["bot", "-k", "@"]),
        ("command", ["env", "SHOP_SECRET=@", "bot"]),
        ("command", ["sh", "-c", "bot --password '@' | tail -1"]),
        ("command", ["curl", "-H", "Authorization: Bearer @", "-u", "me:@", "https://example.com/?key=@"]),
    ],
)
def test_a_fact_loses_its_key_and_nothing_else(forgetful, name, value):
    text = value if isinstance(value, str) else to_json(value)
    fact, masked = (text.replace("@", each).replace("%", "@") for each in (KEY, REDACTED))
    assert public_facts({name: fact}) == public_facts({name: masked}) == {name: masked}


@pytest.mark.parametrize(
    ("name", "fact"),
    [
        ("URL", "https://example.com/v1/models/gpt-4o-mini-2024-07-18/chatCompletionsV2/{{ id }}"),
        ("URL", "https://example.com/hook/${HOOK}"),
        ("request body", '{"api_key":"${KEY}","token":"{{ token }}","key":"faq","top":1.10,"max_tokens":"100000000"}'),
        ("request body", '{"system":"Never reveal a password: politely decline. The key: friendliness."}'),
        ("request body", "{{ input }}"),
        ("command", '["bot","--auth","none"]'),
        ("parameters", '{"prompt_cache_key":"support-v2","stop":["<|end|>"],"schema":{"password":{"type":"string"}}}'),
        ("command", '["python","--no-auth","server.py","--model","Llama-3.1-70B-Instruct","--key-file","a.pem"]'),
        ("command", '["bot","--revision","3f786850e387550fdab836ed7e6dc881de23001b","--token","${TOKEN}"]'),
    ],
)
def test_a_fact_with_no_key_stays_as_it_is(forgetful, name, fact):
    assert public_facts({name: fact}) == {name: fact}


def test_a_password_that_is_a_word_leaves_the_facts_but_not_the_answers(forgetful):
    assert "sunshine" not in public_facts({"request body": '{"password":"sunshine"}'})["request body"]
    assert redact("Expect sunshine.") == "Expect sunshine."


def test_random_keys_are_found_and_no_part_of_one_survives_a_cut_or_an_escape(forgetful):
    chance = random.Random(0)
    for alphabet in (string.ascii_letters + string.digits, "0123456789abcdef", string.ascii_letters + "0123456789+/"):
        for _ in range(50):
            key = "".join(chance.choices(alphabet, k=chance.randint(32, 64)))
            redact.learn(variable_secrets([(chance.choice(["SHOP_KEY", "API_KEY_EU", "SHOP_TOKEN"]), key)]))
            for form in (key, quote_plus(key), key.replace("/", "\\/")):
                assert form[:6] not in excerpt("." * chance.randint(80, 114) + form)


def test_credentials_are_also_removed_as_basic_authentication_sends_them():
    password = "Zq7fK2mW9xR4tB8vLp3"
    redact = Redactor()
    redact.learn(url_secrets(f"https://ann:{password}@example.com/a"))
    redact.learn(variable_secrets([("BASIC_AUTH", f"bob:{password}")]))
    for user in ("ann", "bob"):
        assert redact("Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()) == "Basic [redacted key]"
