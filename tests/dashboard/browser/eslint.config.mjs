// `.ci/browser` installs the tools outside the checkout, and points NODE_PATH at them.
import { createRequire } from "node:module";

const { configs } = createRequire(import.meta.url)("@eslint/js");

// tsc knows the browser's globals, and reports any name that is not one.
export default [configs.recommended, { rules: { "no-undef": "off", eqeqeq: "error", "prefer-const": "error" } }];
