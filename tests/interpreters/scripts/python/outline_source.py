import ast
import tokenize

from src import pricing

source = open(pricing.__file__).read()
for node in ast.walk(ast.parse(source)):
    if isinstance(node, ast.FunctionDef):
        print(node.lineno, node.name, ast.unparse(node.args))
with open("src/pricing.py", "rb") as file:
    print([token.string for token in tokenize.tokenize(file.readline) if token.type == tokenize.COMMENT])
