# Two replicas on a Redis that you provide. Push the image of deploy/Dockerfile, name it below, then:
#   kubectl create secret generic turnout --from-literal=APP_KEY=... --from-literal=ADMIN_TOKEN=... \
#     --from-literal=OPENAI_API_KEY=... --from-literal=REDIS_URL=redis://...
#   kubectl apply -f deploy/kubernetes.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: turnout
data:
  config.yaml: |
    listen: 0.0.0.0:8080
    client_keys:
      - ${APP_KEY}
    admin:
      listen: 0.0.0.0:9090
      tokens:
        - role: admin
          token: ${ADMIN_TOKEN}
    store:
      redis: ${REDIS_URL}
    log:
      format: json
    backends:
      llm:
        url: https://api.openai.com/v1
        protocol: openai
        api_key: ${OPENAI_API_KEY}
    default_backend: llm
    splits:
      - name: chat
        match: {path_prefix: /v1/chat/completions}
        variants:
          - {name: current, backend: llm, weight: 90}
          - {name: concise, backend: llm, weight: 10, system_prompt: Answer in two sentences.}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: turnout
spec:
  replicas: 2
  selector:
    matchLabels: {app: turnout}
  template:
    metadata:
      labels: {app: turnout}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 50 # longer than the pause below and drain_timeout together
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: gateway
          image: registry.example.com/turnout:latest
          envFrom:
            - secretRef: {name: turnout}
          ports:
            - {name: traffic, containerPort: 8080}
            - {name: admin, containerPort: 9090}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
          lifecycle:
            preStop: # lets the Service stop sending before the port closes; needs Kubernetes 1.30
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: # without subPath, so that a changed ConfigMap is reloaded
            - {name: config, mountPath: /etc/turnout, readOnly: true}
      volumes:
        - name: config
          configMap: {name: turnout}
---
apiVersion: v1
kind: Service
metadata:
  name: turnout
spec:
  selector: {app: turnout}
  ports:
    - {name: traffic, port: 8080, targetPort: traffic}
    - {name: admin, port: 9090, targetPort: admin}
