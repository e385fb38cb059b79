// Every outside program that a command may need, and where it comes from. To add one, add a row.

/**
 * @typedef {object} Download
 * @property {string} url
 * @property {string} checksumUrl A bare SHA-256 digest, or a list in the format of `sha256sum`.
 * @property {string} [member] The program's path in the archive; absent if `url` is the program itself.
 *
 * @typedef {object} Platform
 * @property {string} os As `process.platform`.
 * @property {string} arch As `process.arch`.
 *
 * @typedef {object} Program
 * @property {readonly string[]} versionArgs Arguments that make it print its version first.
 * @property {{ from: string, below?: string }} usable The versions that are taken from PATH.
 * @property {{ name: string, version: string }} conda Its conda-forge package.
 * @property {{ version: string, download: (platform: Platform) => Download | undefined }} release
 *   Its makers' build, where they publish one for the platform.
 * @property {string} homepage Where to read how to install it by hand.
 */

const NODE = "24.16.0";
// The variable is for running the tests on another version, such as the oldest that Towline supports.
const KUBERNETES = process.env.TOWLINE_KUBERNETES_VERSION || "1.34.3";
// conda-forge stops at etcd 3.4, whose official builds refuse to run on arm64.
const ETCD = { conda: "3.4.16", release: "3.6.5" };
const HELM = "4.2.0";
const COREDNS = "1.8.4";
const GRPCURL = "1.9.3";
const ACTIONLINT = "1.7.12";
const KIND = "0.31.0";

/** @param {string} arch */
const goArch = (arch) => (arch === "x64" ? "amd64" : arch);

/**
 * The Kubernetes releases whose minor version is within `skew` of this one's.
 * @param {string} version
 * @param {number} skew
 */
function minorsAround(version, skew) {
  const minor = Number(version.match(/^1\.(\d+)\.\d+$/)?.[1]);
  if (Number.isNaN(minor))
    throw new Error(`TOWLINE_KUBERNETES_VERSION must be a version such as 1.30.3, not "${version}"`);
  return { from: `1.${minor - skew}.0`, below: `1.${minor + skew + 1}.0` };
}

/**
 * @param {string} name
 * @param {string} condaName
 * @param {readonly string[]} systems Those for which Kubernetes publishes this program.
 * @returns {Program}
 */
function kubernetes(name, condaName, systems = ["linux"]) {
  return {
    versionArgs: ["--version"],
    // One minor version, since some of a control plane may come from PATH and the rest from the cache.
    usable: minorsAround(KUBERNETES, 0),
    conda: { name: condaName, version: KUBERNETES },
    release: {
      version: KUBERNETES,
      download({ os, arch }) {
        const url = `https://dl.k8s.io/release/v${KUBERNETES}/bin/${os}/${goArch(arch)}/${name}`;
        return systems.includes(os) ? { url, checksumUrl: `${url}.sha256` } : undefined;
      },
    },
    homepage: "https://kubernetes.io/releases/download/",
  };
}

/** @satisfies {Record<string, Program>} */
export const CATALOGUE = {
  node: {
    versionArgs: ["--version"],
    usable: { from: "24.3.0" },
    conda: { name: "nodejs", version: NODE },
    release: {
      version: NODE,
      download({ os, arch }) {
        const base = `https://nodejs.org/dist/v${NODE}`;
        const name = `node-v${NODE}-${os}-${arch}`;
        return { url: `${base}/${name}.tar.gz`, checksumUrl: `${base}/SHASUMS256.txt`, member: `${name}/bin/node` };
      },
    },
    homepage: "https://nodejs.org/en/download",
  },
  etcd: {
    versionArgs: ["--version"],
    usable: { from: "3.4.16", below: "4.0.0" },
    conda: { name: "etcd", version: ETCD.conda },
    release: {
      version: ETCD.release,
      download({ os, arch }) {
        const base = `https://github.com/etcd-io/etcd/releases/download/v${ETCD.release}`;
        const name = `etcd-v${ETCD.release}-${os}-${goArch(arch)}`;
        const url = `${base}/${name}.${os === "darwin" ? "zip" : "tar.gz"}`;
        return { url, checksumUrl: `${base}/SHA256SUMS`, member: `${name}/etcd` };
      },
    },
    homepage: "https://github.com/etcd-io/etcd/releases",
  },
  "kube-apiserver": kubernetes("kube-apiserver", "kubernetes-server"),
  "kube-controller-manager": kubernetes("kube-controller-manager", "kubernetes-server"),
  "kube-scheduler": kubernetes("kube-scheduler", "kubernetes-server"),
  kubectl: {
    ...kubernetes("kubectl", "kubernetes-client", ["linux", "darwin"]),
    versionArgs: ["version", "--client"],
    usable: minorsAround(KUBERNETES, 1),
  },
  // The servers' package brings these two along.
  kubelet: kubernetes("kubelet", "kubernetes-server"),
  "kube-proxy": kubernetes("kube-proxy", "kubernetes-server"),
  helm: {
    versionArgs: ["version", "--short"],
    usable: { from: "3.14.0" },
    conda: { name: "kubernetes-helm", version: HELM },
    release: {
      version: HELM,
      download({ os, arch }) {
        const url = `https://get.helm.sh/helm-v${HELM}-${os}-${goArch(arch)}.tar.gz`;
        return { url, checksumUrl: `${url}.sha256sum`, member: `${os}-${goArch(arch)}/helm` };
      },
    },
    homepage: "https://helm.sh/docs/intro/install/",
  },
  coredns: {
    versionArgs: ["-version"],
    usable: { from: COREDNS },
    conda: { name: "coredns", version: COREDNS },
    release: {
      version: COREDNS,
      download({ os, arch }) {
        const base = `https://github.com/coredns/coredns/releases/download/v${COREDNS}`;
        const url = `${base}/coredns_${COREDNS}_${os}_${goArch(arch)}.tgz`;
        return { url, checksumUrl: `${url}.sha256`, member: "coredns" };
      },
    },
    homepage: "https://github.com/coredns/coredns/releases",
  },
  grpcurl: {
    versionArgs: ["-version"],
    usable: { from: "1.8.0" },
    conda: { name: "grpcurl", version: GRPCURL },
    release: {
      version: GRPCURL,
      download({ os, arch }) {
        const base = `https://github.com/fullstorydev/grpcurl/releases/download/v${GRPCURL}/grpcurl_${GRPCURL}`;
        const url = `${base}_${os === "darwin" ? "osx" : os}_${arch === "x64" ? "x86_64" : arch}.tar.gz`;
        return { url, checksumUrl: `${base}_checksums.txt`, member: "grpcurl" };
      },
    },
    homepage: "https://github.com/fullstorydev/grpcurl/releases",
  },
  kind: {
    versionArgs: ["--version"],
    usable: { from: "0.30.0" },
    conda: { name: "kubernetes-kind", version: KIND },
    release: {
      version: KIND,
      download({ os, arch }) {
        const url = `https://github.com/kubernetes-sigs/kind/releases/download/v${KIND}/kind-${os}-${goArch(arch)}`;
        return { url, checksumUrl: `${url}.sha256sum` };
      },
    },
    homepage: "https://kind.sigs.k8s.io/docs/user/quick-start/",
  },
  actionlint: {
    versionArgs: ["-version"],
    usable: { from: "1.7.0" },
    conda: { name: "actionlint", version: ACTIONLINT },
    release: {
      version: ACTIONLINT,
      download({ os, arch }) {
        const base = `https://github.com/rhysd/actionlint/releases/download/v${ACTIONLINT}/actionlint_${ACTIONLINT}`;
        return {
          url: `${base}_${os}_${goArch(arch)}.tar.gz`,
          checksumUrl: `${base}_checksums.txt`,
          member: "actionlint",
        };
      },
    },
    homepage: "https://github.com/rhysd/actionlint/releases",
  },
};

/** @typedef {keyof typeof CATALOGUE} ProgramName */
