# From the top of the repository: docker build -f config/Dockerfile -t leveret .
ARG NODE_IMAGE=node:26-slim

FROM ${NODE_IMAGE} AS build
WORKDIR /leveret
COPY . .
RUN npm ci --include=dev --ignore-scripts && npm run build && npm prune --omit=dev --ignore-scripts

FROM ${NODE_IMAGE}
COPY --from=build /leveret/package.json /leveret/LICENSE /usr/local/lib/leveret/
COPY --from=build /leveret/node_modules /usr/local/lib/leveret/node_modules
COPY --from=build /leveret/dist /usr/local/lib/leveret/dist
RUN chmod +x /usr/local/lib/leveret/dist/src/cli/leveret.js \
  && ln -s /usr/local/lib/leveret/dist/src/cli/leveret.js /usr/local/bin/leveret \
  && install -d -o node -g node -m 0700 /var/lib/leveret

# guest logs in from inside the container only: set LEVERET_AUTH_DEFAULT_USER and LEVERET_AUTH_DEFAULT_PASSWORD.
ENV LEVERET_BIND=0.0.0.0 LEVERET_DATA_DIR=/var/lib/leveret
# The image's node user, by number so that Kubernetes can tell that it is not root.
USER 1000:1000
VOLUME /var/lib/leveret
EXPOSE 5672 15672 15692
HEALTHCHECK --interval=15s --timeout=15s --start-period=60s CMD ["leveret", "health"]
ENTRYPOINT ["leveret"]
CMD ["serve"]
