# The bundle has no native code, so it is built once, on the builder's own architecture.
FROM --platform=$BUILDPLATFORM node:24-slim AS build
WORKDIR /source
COPY package.json package-lock.json .npmrc tsconfig.json ./
RUN npm ci --include=dev --ignore-scripts
COPY src src
COPY tools tools
# The operator never serves the web page.
RUN npm run prepare && rm -r dist/ui

# Not pinned yet: before a first release, append the @sha256 that `crane digest` prints. Dependabot then keeps it current.
FROM gcr.io/distroless/nodejs24-debian13:nonroot
LABEL org.opencontainers.image.title=keelson org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /source/dist /keelson
COPY LICENSE /keelson/LICENSE
USER 65532:65532
ENTRYPOINT ["/nodejs/bin/node", "--max-semi-space-size=2", "--max-old-space-size-percentage=75", "/keelson/main.js"]
