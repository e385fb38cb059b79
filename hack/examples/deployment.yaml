# An ordinary Deployment. On the hub it is a template: its pods run in the members.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: harbour
  namespace: default
spec:
  replicas: 3
  selector:
    matchLabels:
      app.kubernetes.io/name: harbour
  template:
    metadata:
      labels:
        app.kubernetes.io/name: harbour
    spec:
      containers:
        - name: web
          image: httpd:2.4-alpine
          ports:
            - name: http
              containerPort: 80
          resources:
            requests:
              cpu: 50m
              memory: 32Mi
