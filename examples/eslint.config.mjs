import javascript from "@eslint/js";
import typescript from "typescript-eslint";

export default [{ ignores: ["**/*.js"] }, javascript.configs.recommended, ...typescript.configs.recommended];
