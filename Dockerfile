# One image for the hub and the agent. Run `npm run build` first: nothing is compiled or downloaded here.
# Any base will do that has Node 24 on its PATH.
ARG BASE_IMAGE=docker.io/library/node:24-slim
FROM ${BASE_IMAGE}

LABEL org.opencontainers.image.title="Towline" org.opencontainers.image.licenses="Apache-2.0"

# package.json tells Node that the bundles are ES modules.
COPY package.json LICENSE dist/ /opt/towline/

# A number, so that a kubelet can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["node"]
CMD ["/opt/towline/towline.js", "--help"]
