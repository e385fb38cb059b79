import type { ObjectMeta } from "../meta/objects.ts";
import { dropBlank } from "./assigned.ts";
import { generic } from "./generic.ts";
import type { KindRules } from "./rules.ts";

const isRootCa = ({ name }: ObjectMeta): boolean => name === "kube-root-ca.crt";

export const configMap: KindRules = {
  ...generic,
  isConfig: true,
  base64Field: "binaryData",
  isReserved: isRootCa,
  isAutomatic: isRootCa,
  normalize: (map) => dropBlank(map, "data", "binaryData"),
};
