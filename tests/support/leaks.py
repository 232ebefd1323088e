"""Made-up secrets. They are put together here, so that no scanner takes this file for a leak."""

import random
import string


def made_up(seed):
    """Variables with their values, and secrets that only a file holds, each with the line that has it."""
    chance = random.Random(seed)

    def text(length, alphabet=string.ascii_letters + string.digits):
        return "".join(chance.choices(alphabet, k=length))

    hexadecimal, capitals = "0123456789abcdef", string.ascii_uppercase + "234567"
    password = f"{text(6)}!{text(3)}7"
    variables = {
        "GITHUB_TOKEN": f"ghp_{text(36)}",
        "AWS_SECRET_ACCESS_KEY": f"{text(20)}/{text(9)}+{text(9)}",
        "STRIPE_SECRET_KEY": f"sk_live_{text(24)}",
        "SLACK_BOT_TOKEN": f"xoxb-{text(12, string.digits)}-{text(24)}",
        "DATABASE_URL": f"postgresql://shop:{password}@db.example/shop",
        "SMTP_PASSWORD": f'{text(5)}"\\é {text(5)}',
        "INTERNAL_TOKEN": text(32, hexadecimal),
        "PGPASSWORD": f"{text(7)}9{text(4)}",
    }
    private_key = "\n".join(text(64) for _ in range(3))
    lines = {
        f"sk-proj-{text(48)}": "openai: {}",
        f"sk-ant-api03-{text(60)}": "claude {}",
        f"AKIA{text(16, capitals)}": "id = {}",
        f"AIza{text(35)}": "https://maps.example/api?k={}&q=1",
        f"glpat-{text(20)}": "gitlab: {}",
        f"npm_{text(36)}": "//registry.example/:_authToken={}",
        f"SG.{text(22)}.{text(43)}": "mail: {}",
        f"eyJ{text(20)}.eyJ{text(40)}.{text(43)}": "session: {}",
        f"{text(8)}4{text(5)}": "redis://:{}@cache.example:6379",
        f"{text(9)}2{text(2)}": '  "password": "{}",',
        text(40, hexadecimal): "client_secret: {}",
        f"{text(20)}4{text(20)}": "Authorization: Bearer {}",
        f"T{text(8, capitals)}/B{text(8, capitals)}/{text(24)}": "https://hooks.slack.com/services/{}",
        f"{text(86)}==": "AccountName=shop;AccountKey={};EndpointSuffix=example",
        private_key: "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
    }
    secrets = [*(variables | {"DATABASE_URL": password}).values(), *lines]
    return variables, "\n".join(line.format(secret) for secret, line in lines.items()), secrets


def traces_of(secrets, data):
    """The secrets of which the bytes hold a part, however it is escaped."""
    parts = {secret: secret[-5:] if '"' in secret else secret[-12:-2] for secret in secrets}
    return [secret for secret, part in parts.items() if part.encode() in data]
