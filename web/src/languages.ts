// Syntax highlighting for CUDA, C and C++, and for PTX, SASS and x86 listings.

import { StreamLanguage } from "@codemirror/language";
import { cpp } from "@codemirror/legacy-modes/mode/clike";
import { simpleMode } from "@codemirror/legacy-modes/mode/simple-mode";

const CUDA_KEYWORD = /^__(global|device|host|shared|constant|managed|restrict|forceinline|launch_bounds)__$/;
const CUDA_BUILTIN = /^(threadIdx|blockIdx|blockDim|gridDim|warpSize|__sync(threads|warp))$/;

export const cuda = StreamLanguage.define({
  ...cpp,
  token(stream, state) {
    const style = cpp.token(stream, state);
    if (style === "comment" || style === "string") return style;
    if (CUDA_KEYWORD.test(stream.current())) return "keyword";
    return CUDA_BUILTIN.test(stream.current()) ? "builtin" : style;
  },
});

export const assembly = StreamLanguage.define(
  simpleMode({
    start: [
      { regex: /\/\/.*|\/\*.*?\*\//, token: "comment" },
      { regex: /\s*\.(loc|file)\b.*/, token: "comment", sol: true },
      { regex: /"[^"]*"/, token: "string" },
      { regex: /\s*[\w$.]+:(?!:)/, token: "labelName", sol: true },
      { regex: /@!?[%\w]+/, token: "meta" },
      { regex: /%[\w.]+|\b(U?[RP](\d+|Z|T)|SR_[\w.]+)\b/, token: "variableName" },
      { regex: /(\.|::)[\w]+/, token: "typeName" },
      { regex: /\b(0[xfd][\da-fA-F]+|\d+)\b/, token: "number" },
      { regex: /[A-Za-z][A-Za-z\d]*(?=[.;]|\s+[^\s+*-]|$)/, token: "keyword" },
      { regex: /[\w$]+/, token: "variableName" },
    ],
  }),
);
