export default [
  {
    files: ["node/**/*.js"],
    languageOptions: { sourceType: "commonjs" },
    rules: {
      "no-fallthrough": "error",
      "no-unreachable": "error",
      "no-unused-vars": ["error", { argsIgnorePattern: "^_" }],
      "no-useless-escape": "error",
      "no-var": "error",
      "prefer-const": ["error", { destructuring: "all" }],
    },
  },
];
