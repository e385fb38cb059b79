import { CLUSTERS } from "../../../kube/api/cluster.ts";
import { FOOS } from "../../../kube/api/foo.ts";
import { Label } from "../../../kube/api/keys.ts";
import { WORKS } from "../../../kube/api/work.ts";
import { splitApiVersion } from "../../../kube/meta/objects.ts";
import { admissionPolicy, type Fixture } from "./fixture.ts";

/**
 * Refuses everyone the deletion of an object that has Karmada's label, in Karmada's words.
 *
 * A hub without templates shares its API server with workloads, and may be a member itself. There the label counts only
 * on our own kinds: on a delivered copy or a pod, it would stop the agent or the ReplicaSet controller.
 */
export function deletionProtection(keepsTemplates: boolean): Fixture[] {
  const ownGroups = [CLUSTERS, WORKS, FOOS].map(({ apiVersion }) => splitApiVersion(apiVersion).group);
  const apiGroups = keepsTemplates ? ["*"] : ownGroups;
  const message = `This resource is protected, please make sure to remove the label: ${Label.deletionProtected}`;
  return admissionPolicy("deletion-protection", {
    matchConstraints: {
      resourceRules: [{ operations: ["DELETE"], apiGroups, apiVersions: ["*"], resources: ["*"] }],
      objectSelector: { matchLabels: { [Label.deletionProtected]: "Always" } },
    },
    validations: [{ expression: "false", message }],
  });
}
