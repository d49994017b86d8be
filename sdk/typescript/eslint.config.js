import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

export default defineConfig(js.configs.recommended, typescript.configs.strictTypeChecked, {
  languageOptions: {
    parserOptions: {
      project: ["tsconfig.json", "tsconfig.node.json"],
      tsconfigRootDir: import.meta.dirname,
    },
  },
  rules: {
    // TypeScript checks names, in JavaScript too.
    "no-undef": "off",
    "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
  },
});
