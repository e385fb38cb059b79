import { dropBlank, dropItems, isDeclared } from "./assigned.ts";
import { dropRepeatedNames } from "./repeats.ts";
import type { KindRules } from "./rules.ts";

export const serviceAccount: KindRules = {
  phase: "accounts",

  strip(object) {
    const tokenPrefix = `${object.metadata.name}-token-`;
    dropItems(
      object,
      "secrets",
      ({ name }) => String(name).startsWith(tokenPrefix) && !isDeclared(object, "secrets", { name }),
    );
    dropRepeatedNames(object, "secrets");
  },

  normalize: (account) => dropBlank(account, "secrets", "imagePullSecrets"),
  sharedList: "imagePullSecrets",
  isAutomatic: ({ name }) => name === "default",
  health: () => "Healthy",
};
