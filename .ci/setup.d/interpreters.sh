# Linters for the Python and JavaScript that the interpreters carry, and the native programs that they are compared with.
interpreter_tools="$CI_TOOLS/interpreters"
if [ ! -e "$interpreter_tools/ready" ]; then
    python3 -m venv "$interpreter_tools/venv"
    "$interpreter_tools/venv/bin/pip" install --quiet ruff==0.17.8 mypy==2.5.0 -r guest-tools/python/requirements.txt
    npm install --silent --prefix "$interpreter_tools" eslint@10.17.0 prettier@3.10.3 typescript@7.1.2
    touch "$interpreter_tools/ready"
fi
if ! hash bc bzip2 jq patch unzip zip 2> /dev/null; then
    apt-get update -qq && apt-get install -y -qq bc bzip2 jq patch unzip zip
fi
