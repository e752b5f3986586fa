import js from "@eslint/js";
import globals from "globals";

const vendor = { Chart: "readonly", SwaggerUIBundle: "readonly", htmx: "readonly" };

export default [
  { ignores: ["**/vendor/", ".venv/", "build/"] },
  js.configs.recommended,
  { rules: { eqeqeq: ["error", "smart"], "no-var": "error", "prefer-const": "error" } },
  { files: ["**/static/**"], languageOptions: { globals: { ...globals.browser, ...vendor } } },
  { files: ["**/templates/**"], languageOptions: { globals: globals.serviceworker } },
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
];
