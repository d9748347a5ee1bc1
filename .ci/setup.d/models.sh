# shellcheck shell=bash
# Real model servers, and a model small enough to prove the wire.
models="$CI_TOOLS/models"
if [ ! -e "$models/ready" ]; then
  # Each has a prefix of its own, because Ollama crashes when it loads llama.cpp's libraries.
  micromamba create --quiet --yes --prefix "$models/ollama" --channel conda-forge 'ollama=0.24=cpu*'
  micromamba create --quiet --yes --prefix "$models/llama.cpp" --channel conda-forge 'llama.cpp=9222=cpu*'
  for file in config.json model.safetensors tokenizer.json tokenizer_config.json special_tokens_map.json; do
    curl --silent --show-error --fail --location --retry 3 --create-dirs --output "$models/SmolLM2/$file" \
      "${HF_ENDPOINT:-https://huggingface.co}/HuggingFaceTB/SmolLM2-135M-Instruct/resolve/main/$file"
  done
  mkdir -p "$models/bin"
  ln -sf "$models/ollama/bin/ollama" "$models/llama.cpp/bin/llama-server" "$models/bin"
  touch "$models/ready"
fi
export PATH="$models/bin:$PATH" SMOLLM2_FOLDER="$models/SmolLM2"
