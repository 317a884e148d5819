views:
  a: {sql: ${QUERY}}
#! this is not valid YAML: ',' or '}' must be specified; close each {…} and […], and inside them put a value in quotes if it has a comma or ${NAME}
