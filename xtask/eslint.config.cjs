"use strict";

const { rules } = require("@eslint/js").configs.recommended;

// TypeScript checks which names exist. The report's scripts share their top-level names.
module.exports = [
  { files: ["**/*.js", "**/*.cjs"], rules: { ...rules, "no-undef": "off" } },
  {
    files: ["**/*.js"],
    languageOptions: { sourceType: "script" },
    rules: { "no-unused-vars": ["error", { vars: "local" }] },
  },
];
