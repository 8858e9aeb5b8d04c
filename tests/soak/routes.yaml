openapi: 3.1.0
paths:
  /notes/{id}:
    put:
      operationId: put_note
      parameters: [{name: id, in: path, required: true, schema: {type: integer}}]
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [text], properties: {text: {type: string}}}
