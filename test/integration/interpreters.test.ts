// Custom kinds, as rules and scripts describe them. Each case has a kind of its own, since a rule covers a whole kind.

import { describe } from "vitest";
import { answers } from "./interpreters/answers.ts";
import { lifecycle } from "./interpreters/lifecycle.ts";
import { shipped } from "./interpreters/shipped.ts";

describe("a custom kind from end to end", lifecycle);
describe("the shipped rules", shipped);
describe("a script's answers", answers);
