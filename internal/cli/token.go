package cli

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"freshet/internal/auth"
)

const tokensPath = "/v1/tokens"

func (s *session) token() *cobra.Command {
	return group("token", "Make, list and revoke the tokens that get in", s.tokenCreate(), s.tokenList(), s.tokenRevoke())
}

func (s *session) tokenCreate() *cobra.Command {
	var grant auth.Grant
	var roles []string
	command := &cobra.Command{
		Use: "create NAME --role ROLES", Short: "Make a token, and print it this once", Args: cobra.ExactArgs(1),
		Long: `Make a token, and print it this once. A token has one or more roles:

  push      sends records and files; --source limits it
  read      queries, reads feeds, and sees the status; --store limits it to some stores and views
  operate   reads, sees staged and stacked records, and runs and mends loads, transfers and chains
  admin     does everything, including apply, drop, erase, backup and tokens`,
		RunE: func(c *cobra.Command, args []string) error {
			if grant.Name, s.leaveDue = args[0], true; len(roles) == 0 {
				return usage("a token needs --role, with one or more of push, read, operate and admin")
			}
			for _, role := range roles {
				grant.Roles = append(grant.Roles, auth.Role(strings.TrimSpace(role)))
			}
			_, err := call(c, s, tokensPath, grant, func(made auth.Token) error {
				fmt.Fprintf(os.Stderr, "This is token %q. Keep it now, since only its hash is stored.\n", made.Name)
				return s.printf("%s\n", made.Secret)
			})
			return err
		},
	}
	command.Flags().StringSliceVar(&roles, "role", nil, "`roles`, with commas: push, read, operate, admin")
	command.Flags().StringSliceVar(&grant.Sources, "source", nil, "push only to this `source`; it can be repeated")
	command.Flags().StringSliceVar(&grant.Stores, "store", nil, "read only this `store` or view; it can be repeated")
	return command
}

func (s *session) tokenList() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the tokens, without their secrets", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			s.leaveDue = true
			_, err := call(c, s, tokensPath, nil, func(all []auth.Token) error {
				if len(all) == 0 {
					return s.printf("There are only the built-in tokens. Make one: freshet token create NAME --role read\n")
				}
				t := newTable("TOKEN", "ROLES", "SOURCES", "STORES", "MADE", "BY")
				for _, one := range all {
					t.add(one.Name, one.RoleNames(), scope(one.Has(auth.Push), one.Sources), scope(one.Has(auth.Read), one.Stores),
						moment(one.CreatedAt), one.CreatedBy)
				}
				return s.printf("%s", t)
			})
			return err
		},
	}
}

func scope(applies bool, names []string) string {
	if !applies {
		return ""
	}
	return cmp.Or(strings.Join(names, ", "), "all")
}

func (s *session) tokenRevoke() *cobra.Command {
	return &cobra.Command{
		Use: "revoke NAME", Short: "End a token, and its sessions in the monitor", Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			s.leaveDue = true
			_, err := call(c, s, tokensPath+"/"+url.PathEscape(args[0])+"/revoke", struct{}{}, func(gone auth.Token) error {
				return s.printf("Token %q is revoked.\n", gone.Name)
			})
			return err
		},
	}
}
