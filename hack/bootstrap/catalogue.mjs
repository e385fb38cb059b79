// Every outside program that a command may need, and where it comes from. To add one, add a row.

/**
 * @typedef {object} Download
 * @property {string} url
 * @property {string} checksumUrl A bare SHA-256 digest, or a list in the format of `sha256sum`.
 * @property {string} [member] The program's path in the archive; absent if `url` is the program itself.
 *
 * @typedef {object} Build
 * @property {string} version
 * @property {string} os As `process.platform`.
 * @property {string} arch As `process.arch`.
 *
 * @typedef {object} Program
 * @property {readonly string[]} versionArgs Arguments that make it print its version first.
 * @property {{ from: string, below?: string }} usable The versions that are taken from PATH.
 * @property {string} version The one that is installed.
 * @property {{ name: string, version?: string }} conda Its conda-forge package, with a version if that has to differ.
 * @property {(build: Build) => Download | undefined} download Its makers' build, where they publish one.
 * @property {string} homepage Where to read how to install it by hand.
 */

// The variable is for running the tests on another version, such as the oldest that Towline supports.
const KUBERNETES = process.env.TOWLINE_KUBERNETES_VERSION || "1.34.3";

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
    version: KUBERNETES,
    conda: { name: condaName },
    download({ version, os, arch }) {
      const url = `https://dl.k8s.io/release/v${version}/bin/${os}/${goArch(arch)}/${name}`;
      return systems.includes(os) ? { url, checksumUrl: `${url}.sha256` } : undefined;
    },
    homepage: "https://kubernetes.io/releases/download/",
  };
}

/** @satisfies {Record<string, Program>} */
export const CATALOGUE = {
  node: {
    versionArgs: ["--version"],
    usable: { from: "24.3.0" },
    version: "24.16.0",
    conda: { name: "nodejs" },
    download({ version, os, arch }) {
      const base = `https://nodejs.org/dist/v${version}`;
      const name = `node-v${version}-${os}-${arch}`;
      return { url: `${base}/${name}.tar.gz`, checksumUrl: `${base}/SHASUMS256.txt`, member: `${name}/bin/node` };
    },
    homepage: "https://nodejs.org/en/download",
  },
  etcd: {
    versionArgs: ["--version"],
    usable: { from: "3.4.16", below: "4.0.0" },
    version: "3.6.5",
    // conda-forge stops at etcd 3.4, whose official builds refuse to run on arm64.
    conda: { name: "etcd", version: "3.4.16" },
    download({ version, os, arch }) {
      const base = `https://github.com/etcd-io/etcd/releases/download/v${version}`;
      const name = `etcd-v${version}-${os}-${goArch(arch)}`;
      const url = `${base}/${name}.${os === "darwin" ? "zip" : "tar.gz"}`;
      return { url, checksumUrl: `${base}/SHA256SUMS`, member: `${name}/etcd` };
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
    version: "4.2.0",
    conda: { name: "kubernetes-helm" },
    download({ version, os, arch }) {
      const url = `https://get.helm.sh/helm-v${version}-${os}-${goArch(arch)}.tar.gz`;
      return { url, checksumUrl: `${url}.sha256sum`, member: `${os}-${goArch(arch)}/helm` };
    },
    homepage: "https://helm.sh/docs/intro/install/",
  },
  coredns: {
    versionArgs: ["-version"],
    usable: { from: "1.8.4" },
    version: "1.8.4",
    conda: { name: "coredns" },
    download({ version, os, arch }) {
      const base = `https://github.com/coredns/coredns/releases/download/v${version}`;
      const url = `${base}/coredns_${version}_${os}_${goArch(arch)}.tgz`;
      return { url, checksumUrl: `${url}.sha256`, member: "coredns" };
    },
    homepage: "https://github.com/coredns/coredns/releases",
  },
  grpcurl: {
    versionArgs: ["-version"],
    usable: { from: "1.8.0" },
    version: "1.9.3",
    conda: { name: "grpcurl" },
    download({ version, os, arch }) {
      const base = `https://github.com/fullstorydev/grpcurl/releases/download/v${version}/grpcurl_${version}`;
      const url = `${base}_${os === "darwin" ? "osx" : os}_${arch === "x64" ? "x86_64" : arch}.tar.gz`;
      return { url, checksumUrl: `${base}_checksums.txt`, member: "grpcurl" };
    },
    homepage: "https://github.com/fullstorydev/grpcurl/releases",
  },
  kind: {
    versionArgs: ["--version"],
    usable: { from: "0.30.0" },
    version: "0.31.0",
    conda: { name: "kubernetes-kind" },
    download({ version, os, arch }) {
      const url = `https://github.com/kubernetes-sigs/kind/releases/download/v${version}/kind-${os}-${goArch(arch)}`;
      return { url, checksumUrl: `${url}.sha256sum` };
    },
    homepage: "https://kind.sigs.k8s.io/docs/user/quick-start/",
  },
  actionlint: {
    versionArgs: ["-version"],
    usable: { from: "1.7.0" },
    version: "1.7.12",
    conda: { name: "actionlint" },
    download({ version, os, arch }) {
      const base = `https://github.com/rhysd/actionlint/releases/download/v${version}/actionlint_${version}`;
      return {
        url: `${base}_${os}_${goArch(arch)}.tar.gz`,
        checksumUrl: `${base}_checksums.txt`,
        member: "actionlint",
      };
    },
    homepage: "https://github.com/rhysd/actionlint/releases",
  },
};

/** @typedef {keyof typeof CATALOGUE} ProgramName */
