import os
import pickle
import traceback
from pathlib import Path

import gymnasium
import pytest

import sparring
from sparring import InputError
from sparring.platform.config import dump_config, load_config
from sparring.platform.config.restoring import parse_saved_config
from sparring.platform.sweep.search import Search
from tests.support.toys import Cue, small

S = "hunter2-swordfish"
SECRET_NAMES = """api_key apiKey APIKey API_KEY x-api-key apikey OPENAI_API_KEY api_key_2 password dbPassword
PGPASSWORD passwd db_pass passphrase token accessToken hf_token refresh_token client_secret secret secretKey
aws_secret_access_key private_key license_key Authorization credentials auth cookie webhook_url
psk otp pswd github_pat seed_phrase""".split()  # noqa: SIM905
SECRETS = [
    *({name: S} for name in SECRET_NAMES),
    {"password": S.encode()},
    {"sim": {"servers": [{"headers": {"Authorization": f"Bearer {S}"}}]}},
    {"headers": [("X-Api-Key", S)]},
    {"credentials": {"user": "ann", "value": S}},
    {"auth": ("ann", S)},
    {"api_keys": [S, "${env:HOME}"]},
    {"command": ["sim", "--password", S]},
    {"command": f"sim --password {S}"},
    {"url": f"https://ann:{S}@host/x"},
    {"url": f"https://ann:{S}@${{env:HOME}}/x"},
    {"url": f"https://host/x?v=2&apiKey={S}"},
    {"url": f"https://host/x?key={S}"},
    {"urls": {f"https://host/x?sig={S}": 1}},
    {"dsn": f"host=db password={S}"},
    {"dsn": f"AccountName=a;AccountKey={S};"},
    {"body": f'{{"api_key": "{S}"}}'},
    {"header": f"Bearer {S}"},
    {"key": f"sk-{S}"},
    {"license": f"0123456789abcdef-{S}"},
    {"form": [("user", "ann"), ("password", S)]},
    {"variables": [{"name": "API_KEY", "value": S}]},
    {"header": f"X-Api-Key:{S}"},
    {"dsn": f"ann:{S}@tcp(db:3306)/sim"},
    {"notify": f"https://hooks.slack.com/services/T0/B0/{S}"},
    {"identity": f"eyJhbGciOiJub25lIn0.eyJhIjoxfQ.{S}"},
]
HARMLESS = {
    **dict.fromkeys(
        ["key", "obs_key", "sort_key", "monkey", "keyboard", "tokenizer", "author", "compass"], "red"
    ),
    **{"n_keys": 3, "max_tokens": 1_000_000, "has_key": True, "token": 2, "secret": 42, "password": None},
    **{"keys": ["red"], "tokens": ["X", "O"], "pad_token": "<pad>", "secret_word": "apple", "api_key": ""},
    **{"license": "MIT", "items": ["red_token", "door"], "item": {"name": "key", "value": "gold"}},
    **{"password_file": "/run/a", "token_type": "disc", "use_auth": "no", "factory": "my_auth:make"},
    **{
        "level": "https://host/get?level_key=hard&v=2",
        "page": "http://host:5000/a@100?b=&c#d",
        "mail": "a@b.c",
    },
}


def saved(config):
    Path("saved.yaml").write_text(text := dump_config(config))
    return text


@pytest.mark.parametrize("arguments", SECRETS, ids=str)
def test_a_secret_is_used_but_not_saved_and_is_asked_for_again(everywhere, arguments):
    config = load_config(everywhere(arguments))
    assert S in str(config.env_args)
    assert S not in saved(config)
    with pytest.raises(InputError, match=r"env_args\S* holds a secret"):
        load_config("saved.yaml")
    assert load_config("saved.yaml", everywhere(arguments)) == config


def test_harmless_names_and_urls_come_back_the_same(everywhere, tables_of):
    saved(load_config(everywhere(HARMLESS)))
    assert tables_of(load_config("saved.yaml")) == [HARMLESS] * 4


def test_a_password_of_digits_is_a_secret_and_keeps_its_zeros():
    config = load_config(None, ["env=tag", "env_args.password=00731", "env_args.db.password=8264"])
    assert config.env_args == {"password": "00731", "db": {"password": 8264}}
    assert "password: <secret>" in saved(config)
    assert "8264" not in saved(config)


def test_a_variable_is_saved_as_written_and_read_at_each_start(everywhere, tables_of):
    os.environ.update(KEY="007", SEED="3", STEPS="1e3", STORE="http://host")
    written = {
        "api_key": "${env:KEY}",
        "url": "https://ann:${env:KEY}@host/x?token=${env:KEY}&v=2",
        "headers": ({"Authorization": "Bearer ${env:KEY}"},),
        "plain": "$${env:KEY}",
    }
    typed = ["seed=${env:SEED}", "stop.steps=${env:STEPS}", "tracking.uri=${env:STORE}"]
    config = load_config(everywhere(written), typed)
    assert (config.env_args["api_key"], config.seed, config.stop.steps) == ("007", 3, 1000)
    assert "007" not in saved(load_config(config, ["curiosity=1"]))

    os.environ.update(KEY=S, SEED="4")
    again = load_config("saved.yaml")
    filled = {
        "api_key": S,
        "url": f"https://ann:{S}@host/x?token={S}&v=2",
        "headers": ({"Authorization": f"Bearer {S}"},),
        "plain": "${env:KEY}",
    }
    assert (tables_of(again), again.seed, again.tracking.uri) == ([filled] * 4, 4, "http://host")

    del os.environ["KEY"]
    with pytest.raises(InputError, match=r"env_args\.api_key needs the environment variable KEY"):
        load_config("saved.yaml")
    on_a_worker = pickle.loads(pickle.dumps(again))
    assert load_config(on_a_worker, ["curiosity=2"]).env_args == filled


def test_a_run_is_evaluated_without_the_secrets_that_only_training_needs():
    os.environ["STORE"] = "http://host"
    text = saved(load_config({"env": "tag", "tracking.uri": "${env:STORE}", "init": f"s3://a:{S}@b/run"}))
    del os.environ["STORE"]
    assert S not in text
    assert load_config(parse_saved_config(text, "config.yaml")).env == "tag"


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("seed=${env:UNSET}", "seed needs the environment variable UNSET"),
        ("env_args.a=${env:A,default}", r"must name a variable as \$\{env:NAME\}"),
        ("env_args={a: ${env:HOME}}", "must be in quotes"),
        (f"curriculum={{env_args: {{password: {S}}}}}", "curriculum must be a list"),
        (f"wrappers=[{{a:b: [{{token: {S}}}]}}]", "wrappers must be"),
    ],
)
def test_wrong_input_is_named_without_its_secret(assignment, message):
    with pytest.raises(InputError, match=message) as refused:
        load_config({"env": "tag"}, [assignment])
    assert S[:6] not in str(refused.value)


def test_an_error_that_quotes_the_arguments_does_not_show_a_secret():
    def refuse(**arguments):
        raise TypeError("no such level")

    gymnasium.register("Refusing-v0", refuse)
    password = "quoted-by-gymnasium"
    with pytest.raises(TypeError, match=r"no such level.*<secret>") as refused:
        sparring.train(**small(env="Refusing-v0", env_args={"password": password}))
    del gymnasium.registry["Refusing-v0"]
    assert password not in "".join(traceback.format_exception(refused.value))


def test_searched_secrets_are_named_by_their_places():
    search = Search.parse({"space": {"env_args.api_key": {"grid": [S, "other"]}}, "samples": 1})
    assert search.points() == {
        "env_args.api_key=#1": {"env_args.api_key": S},
        "env_args.api_key=#2": {"env_args.api_key": "other"},
    }


def locked(password, url, level):
    return Cue(pay=0.0, base=float((password, url, level) == (S, f"https://host/?access_token={S}", S)))


def test_no_byte_of_a_run_or_of_mlflow_holds_a_secret(capfd):
    os.environ.update(LEVEL=S, COMMIT="abc123")
    arguments = {"password": S, "url": f"https://host/?access_token={S}"}
    tags = {"api_token": S, "by": "${env:MY_TOKEN}", "commit": "${env:COMMIT}"}
    keys = small(steps=64, env=locked, env_args=arguments | {"level": "${env:LEVEL}"}, output="run")
    run = sparring.train(**keys | {"tracking": {"tags": tags}})
    sparring.load("run").save("copy")
    with pytest.raises(InputError, match=r"Give env_args\.password again"):
        sparring.resume("run", stop={"steps": 128})
    resumed = sparring.resume("run", stop={"steps": 128}, env_args=arguments, tracking=False)
    assert run.summary["return"] == resumed.summary["return"] == {"agent": 4}

    files = {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}
    assert {"mlflow.db", "MLmodel", "given.yaml"} <= {file.name for file in files}
    assert b"abc123" in b"".join(content for file, content in files.items() if "mlflow.db" in file.name)
    assert [file for file, content in files.items() if S.encode() in content] == []
    assert S not in "".join(capfd.readouterr())
